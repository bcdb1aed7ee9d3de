"""The shared libraries that hosts link."""

def octet_shared_library(name, deps, shared_libraries = []):
    """Exports Octet's public names only, and carries its own C++ runtime.

    A host may then load an older libstdc++ than the one that Octet was built with.

    Args:
      name: the file name.
      deps: libraries whose API files are `alwayslink`.
      shared_libraries: others of these that it calls.
    """
    native.cc_binary(
        name = name,
        srcs = shared_libraries,
        additional_linker_inputs = ["//package:exports.map"],
        linkopts = [
            "-Wl,--version-script=$(location //package:exports.map)",
            "-Wl,-soname,%s.0" % name,
            "-Wl,--no-undefined",
            "-Wl,-Bsymbolic",
            # Threads that Octet keeps would outlive an unloaded library.
            "-Wl,-z,nodelete",
            "-l:libstdc++.a",
        ],
        linkshared = True,
        visibility = ["//visibility:public"],
        deps = deps,
    )
