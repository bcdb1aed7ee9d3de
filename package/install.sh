#!/usr/bin/env bash
# bazel run install -- PREFIX: writes a relocatable tree. It runs in Bazel's runfiles folder.
set -euo pipefail
shopt -s nullglob

if (($# != 1)) || [[ $1 == -* ]]; then
  echo "usage: bazel run install -- PREFIX" >&2
  exit 2
fi
prefix=$(cd "${BUILD_WORKING_DIRECTORY:-.}" && realpath --canonicalize-missing "$1")
patchelf=$(realpath external/conda/bin/patchelf)
environment=$(dirname "$(dirname "$patchelf")")

# The tree is made beside its place and moved in file by file, so none is ever half written.
mkdir -p "$prefix"
stage=$(mktemp -d "$prefix/.octet-install-XXXXXX")
trap 'rm -rf "$stage"' EXIT
private=$stage/lib/octet
mkdir -p "$stage"/{bin,include/octet,lib/{cmake/octet,pkgconfig},share/octet/licenses} "$private/runtime"

# Copies the environment's libraries that a file needs, and theirs. A host brings its own C++
# runtime, so only the program gets the environment's.
bundle_dependencies() {
  local library folder
  for library in $("$patchelf" --print-needed "$1"); do
    folder=$private
    [[ $library != libstdc++* && $library != libgcc_s* ]] || folder=$private/runtime
    [[ -e $environment/lib/$library && ! -e $folder/$library ]] || continue
    install -m 755 "$environment/lib/$library" "$folder/$library"
    "$patchelf" --set-rpath '$ORIGIN' "$folder/$library"
    package/copy_licence.sh "$environment/lib/$library" "$stage/share/octet/licenses"
    bundle_dependencies "$folder/$library"
  done
}

install -m 755 octet "$stage/bin/octet"
bundle_dependencies "$stage/bin/octet"
"$patchelf" --set-rpath '$ORIGIN/../lib/octet/runtime:$ORIGIN/../lib/octet' "$stage/bin/octet"
for library in liboctet.so liboctet_toolkit.so; do
  install -m 755 "$library" "$stage/lib/$library.0"
  ln -s "$library.0" "$stage/lib/$library"
  bundle_dependencies "$library"
  "$patchelf" --set-rpath '$ORIGIN:$ORIGIN/octet' "$stage/lib/$library.0"
done

# oneDNN needs one function that libstdc++ gained in GCC 14. It ends in std::terminate, which
# every libstdc++ has.
"$patchelf" --rename-dynamic-symbols <(echo __cxa_call_terminate _ZSt9terminatev) "$private/libdnnl.so.3"
package/replace_version "$private/libdnnl.so.3" CXXABI_1.3.15 GLIBCXX_3.4

install -m 644 include/octet/*.h "$stage/include/octet"
version=$("$stage/bin/octet" --version | grep -oE '[0-9]+\.[0-9]+\.[0-9]+' | head -n 1)
for file in package/*.pc; do sed "s/@VERSION@/$version/" "$file" >"$stage/lib/pkgconfig/${file#*/}"; done
for file in package/*.cmake; do sed "s/@VERSION@/$version/" "$file" >"$stage/lib/cmake/octet/${file#*/}"; done

find "$stage" ! -type d -printf '%P\0' | while IFS= read -r -d '' file; do
  mkdir -p "$(dirname "$prefix/$file")"
  mv -fT "$stage/$file" "$prefix/$file"
done
echo "Installed Octet $version in $prefix"
