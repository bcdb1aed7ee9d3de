workspace(name = "octet")

load("//third_party:conda.bzl", "octet_dependencies")
load("//third_party:onnx_cases.bzl", "onnx_cases")
load("//third_party:python.bzl", "python_environment")

# Stands in for a built-in repository that would be downloaded; so does third_party/rules_java.
local_repository(
    name = "rules_cc",
    path = "third_party/rules_cc",
)

octet_dependencies()

onnx_cases(name = "onnx_cases")

python_environment(
    name = "python",
    file = "//tools:python.environment.yml",
)

python_environment(
    name = "pytest",
    file = "//tools:pytest.environment.yml",
)
