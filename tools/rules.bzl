"""C++ rules with the project's compiler options."""

COPTS = [
    "-std=c++20",
    "-fopenmp-simd",
    # The same float results on every CPU: a fused multiply-add is always written out.
    "-ffp-contract=off",
    "-Wall",
    "-Wextra",
    "-Werror",
    "-Wno-missing-field-initializers",
    "-Wno-sign-compare",
    # GCC reports these falsely inside libstdc++ and abseil.
    "-Wno-array-bounds",
    "-Wno-maybe-uninitialized",
    "-Wno-stringop-overflow",
]

def _copts():
    # Another project brings its own compiler, with other warnings, and may not ask for optimization.
    return COPTS if native.repository_name() == "@" else COPTS + ["-O2", "-w"]

def octet_library(name, srcs = None, hdrs = None, copts = [], **kwargs):
    """A library; by default, of all C++ files in its package."""
    native.cc_library(
        name = name,
        srcs = native.glob(["**/*.cc"]) if srcs == None else srcs,
        hdrs = native.glob(["**/*.h"]) if hdrs == None else hdrs,
        linkstatic = True,
        copts = _copts() + copts,
        **kwargs
    )

def octet_binary(name, copts = [], **kwargs):
    native.cc_binary(name = name, copts = _copts() + copts, **kwargs)

def octet_test(name, srcs = None, deps = [], **kwargs):
    """One test program; by default, of all C++ files in its package."""
    native.cc_test(
        name = name,
        srcs = native.glob(["**/*.cc", "**/*.h"]) if srcs == None else srcs,
        copts = _copts(),
        deps = deps + ["//tests/support", "@conda//:gtest"],
        **kwargs
    )
