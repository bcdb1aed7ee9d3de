workspace(name = "octet")

load("//third_party:conda.bzl", "octet_dependencies")
load("//third_party:prefix.bzl", "environment_prefix")
load("//third_party:python.bzl", "python_environment")

# Stands in for a built-in repository that would be downloaded; so does third_party/rules_java.
local_repository(
    name = "rules_cc",
    path = "third_party/rules_cc",
)

octet_dependencies()

[environment_prefix(
    name = name,
    file = "//tools:%s.environment.yml" % name,
) for name in [
    "conformance",
    "mpich",
    "openmpi",
]]

python_environment(
    name = "python",
    file = "//tools:python.environment.yml",
)

python_environment(
    name = "pytest",
    file = "//tools:pytest.environment.yml",
)
