#!/usr/bin/env bash
# Checks the Metal runtime on this Mac's GPU. Each step runs even if an earlier one failed, so that one log holds
# all that is wrong.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"
cd "$root"
is_mac || die "verify-metal needs a Mac, and this is $(uname -s); ./run test checks Metal against a stand-in"
(($# == 0)) || die "verify-metal takes no arguments"
[[ $(uname -m) == arm64 ]] || die "verify-metal needs Apple silicon, and a shell that does not run under Rosetta"

need_test_packages
build metal

log=$root/build/metal/verify.log
failed=''
export PYTHONPATH=$root/build/metal/python RADDLE_BIN=$root/build/metal/bin
RADDLE_CACHE_DIR=$(mktemp -d)
export RADDLE_CACHE_DIR
trap 'rm -rf -- "$RADDLE_CACHE_DIR"' EXIT
: >"$log"

# step NAME COMMAND...
step() {
  local name=$1
  shift
  say "$name" 2>&1 | tee -a "$log"
  "$@" 2>&1 | tee -a "$log" || failed="$failed${failed:+; }$name"
}

describe_system() {
  sw_vers
  git log -1 --oneline 2>/dev/null || true
  "$RADDLE_BIN/raddle" devices
  "$python" -c 'import raddle; raddle.Device("metal:0")'
}

step "the system" describe_system
# With no device, the tests would only be skipped.
[[ -z $failed ]] || die "there is no Metal device to check; the reason is above, and in $log"
step "kernels and the host side, under Metal's validation layer" \
  env MTL_DEBUG_LAYER=1 "$RADDLE_BIN/raddle_tests" --gtest_filter='Metal*:Msl*:*/metal'
step "the conformance suite" env RADDLE_TEST_DEVICES=metal:0 "$python" -m pytest -q -rfEs -m per_device
[[ -z $failed ]] || die "failed: $failed. Please attach $log to a bug report."
say "Metal works on this Mac. The log is $log"
