#!/usr/bin/env bash
# check_install.sh BUILD_FOLDER: installs that build, moves the tree, and uses it through CMake and pkg-config.
set -euo pipefail
root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf -- "$scratch"' EXIT
cmake --install "$1" --prefix "$scratch/first" >/dev/null
cd "$scratch"
mv first moved
unset LD_LIBRARY_PATH

moved/bin/raddle --version
cmake -S "$root/tests/consumer" -B consumer -G Ninja "-DCMAKE_PREFIX_PATH=$scratch/moved" >/dev/null
cmake --build consumer
consumer/consumer

PKG_CONFIG_PATH=$(echo "$scratch"/moved/lib*/pkgconfig)
export PKG_CONFIG_PATH
# compile_and_run PACKAGE COMMAND...
compile_and_run() {
  local flags
  read -ra flags < <(pkg-config --cflags --libs "$1")
  "${@:2}" "${flags[@]}" "-Wl,-rpath,$PKG_CONFIG_PATH/.."
  ./a.out
}
compile_and_run raddle c++ -std=c++20 "$root/examples/own_memory/host.cpp"
if [[ -f $PKG_CONFIG_PATH/raddle_c.pc ]]; then
  printf '#include <raddle/c_api.h>\nint main(void) { return raddle_c_api_version() < 1; }\n' >version.c
  compile_and_run raddle_c cc version.c
fi
