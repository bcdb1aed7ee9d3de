#!/usr/bin/env bash
# copy_licence.sh LIBRARY FOLDER: copies the licence of a library of the build's environment.
set -euo pipefail
library=$(realpath "$1")
environment=$(dirname "$(dirname "$library")")
record=$(grep -lF "\"lib/$(basename "$library")\"" "$environment"/conda-meta/*.json | head -n 1)
package=$(basename "$record" .json)
source=$(sed -n 's/.*"extracted_package_dir": *"\([^"]*\)".*/\1/p' "$record")/info/licenses
[[ $package != libstdcxx-* && $package != libgcc-* ]] || source=$environment/share/licenses
if [[ ! -d $source ]]; then
  echo "octet: the licence of $package has left the package cache. Delete $environment and run this again." >&2
  exit 1
fi
mkdir -p "$2/$package"
cp -rLf "$source/." "$2/$package"
