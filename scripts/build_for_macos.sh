#!/usr/bin/env bash
# On Linux: compiles and links the library, the raddle command and the C++ tests for Apple silicon, with warnings
# as errors. Zig brings Clang, libc++ and macOS's C headers. An argument names a folder with other versions of the
# header-only libraries than the system's.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"
folder=$root/build/macos

need_build_packages
need_packages googletest
need_python 'ziglang==0.14.1'
zig=$("$python" -c 'import ziglang; print(ziglang.__path__[0])')/zig

# The rest of /usr/include is Linux's.
mkdir -p "$folder/root/usr/include" "$folder/root/usr/src"
for header in CLI fmt hwy nlohmann xxhash.h; do ln -sfn "${1:-/usr/include}/$header" "$folder/root/usr/include/$header"; done
ln -sfn /usr/src/googletest "$folder/root/usr/src/googletest"
for tool in ar ranlib cc c++; do
  [[ $tool == c* ]] && options='-target aarch64-macos.14.0 -fno-sanitize=undefined -g0' || options=''
  printf '#!/bin/sh\nexec "%s" %s %s "$@"\n' "$zig" "$tool" "$options" >"$folder/$tool"
  chmod +x "$folder/$tool"
done

cmake -S "$root" -B "$folder" -G Ninja -DCMAKE_SYSTEM_NAME=Darwin -DCMAKE_SYSTEM_PROCESSOR=arm64 \
  -DCMAKE_C_COMPILER="$folder/cc" -DCMAKE_CXX_COMPILER="$folder/c++" -DCMAKE_AR="$folder/ar" \
  -DCMAKE_RANLIB="$folder/ranlib" -DCMAKE_INSTALL_NAME_TOOL=true -DCMAKE_FIND_ROOT_PATH="$folder/root" \
  -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY -DCMAKE_SYSTEM_PREFIX_PATH=/usr -DCMAKE_CXX_FLAGS_RELEASE=-O0 \
  -DRADDLE_BUILD_TESTS=ON -DRADDLE_WARNINGS_AS_ERRORS=ON >&2
cmake --build "$folder" -- -k 0
