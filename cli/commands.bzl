"""Lets `bazel run NAME -- ARGS` mean `octet NAME ARGS`."""

def _command_impl(ctx):
    # A file of the bare name could clash with the output folder of a package, such as bench.
    link = ctx.actions.declare_file(ctx.label.name + ".command")
    ctx.actions.symlink(output = link, target_file = ctx.executable.program, is_executable = True)
    return [DefaultInfo(executable = link)]

_command = rule(
    implementation = _command_impl,
    attrs = {"program": attr.label(executable = True, cfg = "target")},
    executable = True,
)

def octet_command(name):
    _command(name = name, args = [name], program = "//:octet", visibility = ["//:__subpackages__"])
