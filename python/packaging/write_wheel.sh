#!/usr/bin/env bash
# bazel run wheel -- FOLDER: copies the wheel there, under its full name. Bazel gives the first two
# arguments.
set -euo pipefail
python=$(realpath "$1")
wheel=$(realpath "$2")
shift 2
if (($# != 1)) || [[ $1 == -* ]]; then
  echo "usage: bazel run wheel -- FOLDER" >&2
  exit 2
fi
cd "${BUILD_WORKING_DIRECTORY:-.}"
name=$("$python" -I -c 'import sys, zipfile; print(zipfile.ZipFile(sys.argv[1]).comment.decode())' "$wheel")

mkdir -p "$1"
partial=$(mktemp "$1/.octet-wheel-XXXXXX")
trap 'rm -f "$partial"' EXIT
install -m 644 "$wheel" "$partial"
mv -fT "$partial" "$1/$name"
echo "Wrote ${1%/}/$name"
