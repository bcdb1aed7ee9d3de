#!/usr/bin/env bash
# Builds examples/cpp in another Bazel project, with the system's compiler, against the last commit
# fetched by git URL. It compiles the inference library anew, which takes some minutes.
set -euo pipefail
cd "$(dirname "$0")/../.."
source tools/environment.sh
octet=$PWD
work=$(mktemp -d)
bazel_prefix=$(environment bazel)
bazel() {
  JAVA_HOME=$bazel_prefix/lib/jvm "$bazel_prefix/bin/bazel-real" --output_user_root="$bazel_prefix/share/bazel" --output_base="$work/out" "$@"
}
trap 'bazel shutdown; chmod -R u+w "$work"; rm -rf "$work"' EXIT
unset CC OCTET_PREFIX

mkdir "$work/project"
cp examples/cpp/classify.cc "$work/project"
cat >"$work/project/WORKSPACE" <<END
load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")

# With a network, Bazel downloads this one.
local_repository(name = "rules_cc", path = "$octet/third_party/rules_cc")

git_repository(name = "octet", remote = "file://$octet", commit = "$(git rev-parse HEAD)")

load("@octet//third_party:conda.bzl", "octet_dependencies")

octet_dependencies()
END
cd "$work/project"
echo 'cc_binary(name = "classify", srcs = ["classify.cc"], copts = ["-std=c++20"], deps = ["@octet//:inference"])' >BUILD.bazel
offline=(--noenable_bzlmod --override_repository=rules_java_builtin="$octet/third_party/rules_java")
bazel build --nobuild "${offline[@]}" @octet//:toolkit
answer=$(bazel run "${offline[@]}" classify -- "$octet/examples/fashion_mnist/model.onnx")
[[ $answer == "class 1" ]] || fail "expected 'class 1', got '$answer'"
echo "ok: a Bazel project builds and runs against Octet's git URL"
