#!/usr/bin/env bash
# Installs Octet, moves the tree, and uses it as hosts built by the system's compiler do.
set -euo pipefail
cd "$(dirname "$0")/../.."
source tools/environment.sh
work=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill "$server"; rm -rf "$work"' EXIT
unset LD_LIBRARY_PATH CC CXX

expect() {
  [[ $2 == "$1" ]] || fail "$3: expected '$1', got '$2'"
  echo "ok: $3"
}

tools/bazel run --noshow_progress install -- "$work/first place"
prefix=$work/moved
mv "$work/first place" "$prefix"
model=$work/model.onnx
"$prefix/bin/octet" calibrate examples/fashion_mnist/model.onnx --data examples/fashion_mnist/calibration.npz \
  --effort fast -o "$model" >/dev/null

expect "" "$(ldd "$prefix"/bin/octet "$prefix"/lib/*.so 2>&1 | grep -F -e "$cache_dir" -e "not found" || true)" \
  "nothing is loaded from the build's cache"
expect "" "$(ldd "$prefix/lib/liboctet.so" | grep -E 'libprotobuf|libonnx' || true)" "liboctet loads no protobuf"
expect "" "$(ldd "$prefix"/bin/octet "$prefix"/lib/*.so | grep -E 'lib[gi]?omp' || true)" "no OpenMP library is loaded"
expect "" "$(nm -DC --defined-only "$prefix/lib/liboctet.so" | grep -vE '^[0-9a-f]+ . octet(_|::[A-Z])' || true)" \
  "liboctet exports only its own names"

for language in cpp c; do
  cmake -S "examples/$language" -B "$work/$language" -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
  cmake --build "$work/$language" >/dev/null
  expect "class 1" "$("$work/$language/classify" "$model")" "examples/$language through CMake"
done

read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs octet-toolkit protobuf)
g++ -std=c++20 -DONNX_ML -DONNX_NAMESPACE=onnx tests/package/protobuf_host.cc -lonnx_proto "${flags[@]}" -o "$work/host"
expect "logits 10" "$("$work/host" "$model" examples/fashion_mnist/test.npz)" "a host with its own protobuf and ONNX, through pkg-config"

# The HTTP example, on a 1x1 BMP.
tools/bazel build --noshow_progress //examples/http_classifier
printf 'BM\72\0\0\0\0\0\0\0\66\0\0\0\50\0\0\0\1\0\0\0\1\0\0\0\1\0\30\0%b\200\200\200\0' "$(printf '\\0%.0s' {1..24})" >"$work/grey.bmp"
head -c 9000000 /dev/zero >"$work/huge"
mkfifo "$work/address"
bazel-bin/examples/http_classifier/http_classifier "$model" --port 0 --preprocess unit >"$work/address" &
server=$!
read -r _ _ address <"$work/address"
expect 127.0.0.1 "${address%:*}" "the server listens on loopback"
post() { curl --silent --noproxy '*' --output /dev/null --write-out '%{http_code}\n' --data-binary "@$2" "http://$address/$1" || true; }
for _ in {1..50}; do post classify "$work/grey.bmp"; done >"$work/answers" &
cp examples/fashion_mnist/model.onnx "$work/next" && mv "$work/next" "$model"
expect 200 "$(post reload /dev/null)" "the server swaps its model"
wait $!
expect 200 "$(sort -u "$work/answers")" "no request fails meanwhile"
expect 400 "$(post classify README.md)" "a file that is no image is refused"
expect 413 "$(post classify "$work/huge")" "a huge request is refused"
