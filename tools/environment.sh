# Sourced by the scripts beside it. Installs pinned conda-forge environments into the user's cache.

tools_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache_dir=${OCTET_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/octet}

fail() {
  echo "octet: $*" >&2
  exit 1
}

create_environment() {
  local prefix=$1 file=$2
  if command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --root-prefix "$cache_dir/packages" --prefix "$prefix" --file "$file"
  elif command -v mamba >/dev/null; then
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true mamba env create --quiet --prefix "$prefix" --file "$file"
  elif command -v conda >/dev/null; then
    CONDA_ALWAYS_YES=true conda env create --quiet --prefix "$prefix" --file "$file"
  else
    fail "the toolchain comes from conda-forge, and none of micromamba, mamba and conda is on PATH." \
      "Install one (micromamba is a single file and needs no root), then run this command again."
  fi
}

# Prints the prefix of tools/NAME.environment.yml, installing it on first use. The optional second
# argument names a function that finishes a new prefix; the files after it also identify the prefix.
environment() {
  local name=$1 finish=${2:-true} file=$tools_dir/$1.environment.yml prefix
  [[ $(uname -sm) == "Linux x86_64" ]] ||
    fail "the toolchain exists for Linux x86-64 only, and this is $(uname -sm)." \
      "Build on such a machine, or in a linux/amd64 container."
  prefix=$cache_dir/$name-$(cat "$file" "${@:3}" | sha256sum | cut -c1-12)
  if [[ ! -e $prefix/.complete ]]; then
    mkdir -p "$cache_dir" || fail "cannot create $cache_dir. Set OCTET_CACHE to a writable folder."
    (
      flock 9
      [[ -e $prefix/.complete ]] && exit 0
      echo "octet: installing the $name environment into $prefix (first use only)" >&2
      rm -rf "$prefix"
      create_environment "$prefix" "$file" >&2 && "$finish" "$prefix" >&2 && touch "$prefix/.complete"
    ) 9>"$prefix.lock" || fail "the $name environment was not installed; the cause is above."
  fi
  echo "$prefix"
}

# precompile PREFIX HEADER FLAGS...: with the flags that all of Bazel's compilations share.
precompile() {
  "$1/bin/x86_64-conda-linux-gnu-g++" -x c++-header -std=c++20 -fPIC -fopenmp-simd -fstack-protector \
    -fno-omit-frame-pointer -ffp-contract=off -DNDEBUG -isystem "$1/include" \
    "$1/x86_64-conda-linux-gnu/sysroot/usr/include/$2" "${@:3}"
}

# Precompiles the headers that .bazelrc includes everywhere, which halves the build time. GCC falls
# back to the plain header under other flags.
precompile_headers() {
  cp "$tools_dir"/precompiled/*.h "$1/x86_64-conda-linux-gnu/sysroot/usr/include"
  precompile "$1" octet_common.h -O2 -D_FORTIFY_SOURCE=1 && precompile "$1" octet_test_common.h -O0
}

build_environment() { environment build precompile_headers "$tools_dir"/precompiled/*.h; }
