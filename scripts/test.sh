#!/usr/bin/env bash
# Runs the tests on every runtime that this machine can run, and names what was skipped.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"
cd "$root"

quick_steps=(cpp conformance without-llvm webgpu-baseline)
full_steps=(vulkan-matrices metal-stand-in outside-runtime address thread fuzz minimal aarch64 install debian)
full='' strict='' steps=()
for argument in "$@"; do
  case $argument in
    --full) full=--full ;;
    --strict) strict=--strict ;;
    *)
      [[ " ${quick_steps[*]} ${full_steps[*]} " == *" $argument "* ]] ||
        die "test takes --full, --strict and the steps ${quick_steps[*]} ${full_steps[*]}; not '$argument'"
      steps+=("$argument")
      ;;
  esac
done
((${#steps[@]} > 0)) || steps=("${quick_steps[@]}" ${full:+"${full_steps[@]}"})

jobs=$(getconf _NPROCESSORS_ONLN)
((jobs <= 8)) || jobs=8
reports=$root/build/reports
scratch=$(mktemp -d)
trap 'rm -rf -- "$scratch"' EXIT
rm -rf -- "$reports"
mkdir -p "$reports"
export RADDLE_CACHE_DIR=$scratch/cache

# in_shards NAME COMMAND...: runs a GoogleTest program, a share of its tests on each core.
in_shards() {
  local name=$1 shard processes=() failed=0
  shift
  say "C++ tests: $name"
  for ((shard = 0; shard < jobs; ++shard)); do
    GTEST_TOTAL_SHARDS=$jobs GTEST_SHARD_INDEX=$shard GTEST_OUTPUT=xml:$reports/$name-$shard.xml \
      "$@" --gtest_brief=1 >"$reports/$name-$shard.log" 2>&1 &
    processes+=($!)
  done
  for ((shard = 0; shard < jobs; ++shard)); do
    if wait "${processes[shard]}"; then
      grep '^\[=' "$reports/$name-$shard.log"
    else
      cat "$reports/$name-$shard.log"
      failed=1
    fi
  done
  ((failed == 0)) || die "the C++ tests failed: $name"
}

# among_ranks COMMAND...: runs the C++ tests of collectives in three processes.
among_ranks() {
  has mpiexec.mpich || return 0
  say "C++ tests: among three ranks"
  mpiexec.mpich -n 3 "$@" --gtest_brief=1 '--gtest_filter=Distributed/*'
}

# conformance NAME DEVICES [PYTEST_ARGUMENT...]
conformance() {
  say "conformance suite: $1, on $2"
  RADDLE_TEST_DEVICES=$2 "$python" -m pytest -q -rfE -n "$jobs" --junit-xml "$reports/$1.xml" ${full:+"$full"} "${@:3}"
}

use_dev_build() {
  build dev
  export PYTHONPATH=$root/build/dev/python RADDLE_BIN=$root/build/dev/bin
  devices=${RADDLE_TEST_DEVICES:-$("$python" -c 'import raddle; print(*raddle.devices(), "interpreter", sep=",")')}
  if [[ -n $strict ]]; then
    for runtime in vulkan webgpu; do
      [[ $devices == *$runtime* ]] || die "no $runtime device is under test; see build/dev/bin/raddle devices"
    done
  fi
}

step_cpp() {
  in_shards dev build/dev/bin/raddle_tests
  among_ranks build/dev/bin/raddle_tests
  [[ ! -x build/dev/bin/raddle_hiprtc_tests ]] || in_shards hiprtc build/dev/bin/raddle_hiprtc_tests
  ctest --test-dir build/dev --exclude-regex raddle_tests --output-on-failure --no-tests=error
  bash scripts/check_install.sh build/dev
}

step_conformance() { conformance default "$devices" --log-operations="$reports/operations.log"; }

step_without_llvm() { RADDLE_CPU_JIT=0 conformance without-llvm cpu -m "per_device${full:+ and not full}"; }

step_webgpu_baseline() {
  local webgpu
  webgpu=$(tr , '\n' <<<"$devices" | grep -m 1 '^webgpu') || return 0
  RADDLE_WEBGPU_BASELINE=1 conformance webgpu-baseline "$webgpu" -m "per_device${full:+ and not full}"
}

# Only the samples, since lavapipe is slow to compile cooperative matrices.
step_vulkan_matrices() {
  [[ $devices == *vulkan:0* ]] || return 0
  full='' RADDLE_VULKAN_SOFTWARE_MATRICES=1 conformance vulkan-matrices vulkan:0 -m per_device \
    tests/python/test_matmul.py tests/python/test_attention.py::test_prefill_and_decode
}

# Each kernel costs a run of Clang, so the conformance suite keeps to its thin sample.
step_metal_stand_in() {
  export RADDLE_METAL_LIBRARY=$root/build/dev/bin/libmetal_stand_in.so
  [[ -f $RADDLE_METAL_LIBRARY ]] || return 0
  in_shards metal-stand-in build/dev/bin/raddle_tests --gtest_filter='*/metal'
  full='' conformance metal-stand-in metal:0 -m per_device --ignore tests/python/test_generate_real.py
}

# It interprets every instruction, so the conformance suite keeps to its thin sample.
step_outside_runtime() {
  full='' RADDLE_RUNTIMES=$root/build/dev/bin/liblockstep_runtime.so conformance outside-runtime lockstep:0 -m per_device
}

# under_sanitizer PRESET RUNTIME [LAUNCHER...]
under_sanitizer() {
  local preset=$1 runtime=$2 launcher=("${@:3}")
  # A sanitizer's dlopen forgets the run paths by which conda's libraries find each other.
  if [[ -n ${gpu_environment_in_use-} ]]; then
    mkdir -p "$scratch/lib"
    ln -sf "$CONDA_PREFIX"/lib/libvulkan.so.1 "$scratch/lib"
    export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$scratch/lib
  fi
  # GCC 12's leak checker may guess wrong bounds for a loaded library's thread-local data, and then crashes.
  export ASAN_OPTIONS=intercept_tls_get_addr=0
  export LSAN_OPTIONS=suppressions=$root/tests/expected_leaks.txt
  export TSAN_OPTIONS=suppressions=$root/tests/expected_races.txt
  # MPICH's UCX hooks madvise, which a thread calls after the sanitizer has forgotten it.
  export UCX_MEM_EVENTS=no
  build "$preset" raddle_tests c_api_test raddle_python
  # These spend their time in NVRTC, which a sanitizer's allocator slows down tenfold.
  in_shards "$preset" "${launcher[@]}" "build/$preset/bin/raddle_tests" '--gtest_filter=-*CudaVariants*:*Hopper*.Compiles*'
  among_ranks "${launcher[@]}" "build/$preset/bin/raddle_tests"
  (cd "$scratch" && "${launcher[@]}" "$root/build/$preset/bin/c_api_test")

  # Python frees little at exit. Reports go to files, since pytest would lose them with the process.
  local options=allocator_may_return_null=1:log_path=$reports/$preset-report status=0
  export ASAN_OPTIONS+=:detect_leaks=0:$options TSAN_OPTIONS+=:$options UBSAN_OPTIONS=print_stacktrace=1:$options
  # The interpreter is not built with the sanitizer, whose library must come first, and then the one that throws.
  local interpreter=("${launcher[@]}" env "LD_PRELOAD=$(g++ "-print-file-name=$runtime") libstdc++.so.6" "$python")
  # shellcheck disable=SC2317
  sanitized_python() { "${interpreter[@]}" "$@"; }
  # The peers keep to one thread, whose locks a sanitizer could not see.
  full='' python=sanitized_python PYTHONPATH=$root/build/$preset/python OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
    conformance "$preset" cpu -m 'not plain_build' \
    --ignore-glob=tests/python/test_{generate*,transcribe,qview,tokenizer,resnet,cli,julia,c_example,families,package}.py \
    --ignore=tests/python/test_doc_snippets.py || status=1
  for report in "$reports/$preset"-report.*; do
    [[ ! -f $report ]] || { cat "$report" && status=1; }
  done
  return $status
}

step_address() { under_sanitizer address libasan.so; }

step_thread() {
  # This sanitizer cannot see the atomics of Open MPI or Graphviz, or start threads after a fork.
  export PYTEST_ADDOPTS="--ignore=tests/python/test_distributed.py -k 'not after_a_fork and not graphviz'"
  # Older sanitizers cannot cope with the address randomisation of newer kernels.
  under_sanitizer thread libtsan.so setarch -R
}

# The inputs that a run finds stay in build/fuzz/corpus for the next.
step_fuzz() {
  local program name found=''
  need_packages clang-22 libclang-rt-22-dev llvm-22
  build fuzz fuzzers
  PYTHONPATH=$PYTHONPATH:tests/python "$python" tests/fuzz/write_seeds.py build/fuzz/corpus
  for program in "$root"/build/fuzz/bin/fuzz_*; do
    name=${program##*_}
    if (cd "$scratch" && "$program" "$root/build/fuzz/corpus/$name" "-max_total_time=${RADDLE_TEST_FUZZ_SECONDS:-20}" \
      -timeout=20 -malloc_limit_mb=512 "-artifact_prefix=$reports/$name-") 2>"$reports/fuzz-$name.log"; then
      say "$name: $(tail -n 1 "$reports/fuzz-$name.log")"
    else
      tail -n 60 "$reports/fuzz-$name.log"
      found+=" $name"
    fi
  done
  [[ -z $found ]] || die "the fuzzers found faults in:$found"
}

step_minimal() {
  build minimal
  build/minimal/bin/own_memory_host
  build/minimal/bin/raddle devices
  bash scripts/check_install.sh build/minimal
}

step_aarch64() {
  local arm=$root/build/aarch64/root
  need_packages g++-aarch64-linux-gnu qemu-user
  bash scripts/make_arm_root.sh "$arm"
  build aarch64 raddle_tests raddle_python
  # qemu cannot start threads after a fork.
  in_shards aarch64 qemu-aarch64 -L "$arm" build/aarch64/bin/raddle_tests \
    --gtest_filter=-ThreadPool.AForkedChildWorksAndExits
  # The samples of every operation, without the tests of other programs and processes.
  full='' python=$arm/python PYTHONPATH=$root/build/aarch64/python conformance aarch64 cpu -m per_device \
    --ignore-glob=tests/python/test_{generate*,transcribe,qview,tokenizer,resnet,distributed,host_process,bundles,cli}.py
}

step_install() { bash scripts/check_packages.sh; }

step_debian() {
  if ((EUID != 0)); then
    say "leaving out debian, which needs root for debootstrap and chroot"
    return 0
  fi
  need_packages debootstrap
  bash scripts/check_debian.sh
}

need_test_packages
if [[ -n ${gpu_environment_in_use-} ]]; then export RADDLE_VULKAN_VALIDATION=1; fi
use_dev_build
# A step may take an hour, so one that fails does not hold back the others.
failed=''
for step in "${steps[@]}"; do
  if is_mac && [[ $step =~ ^(address|thread|fuzz|minimal|aarch64|debian)$ ]]; then
    say "leaving out $step, which needs Linux's tools"
    continue
  fi
  SECONDS=0
  # Not in a condition, which would turn set -e off inside the step.
  set +e
  (
    set -e
    "step_${step//-/_}"
  )
  (($? == 0)) || failed+=" $step"
  set -e
  say "$step took $SECONDS s"
done
"$python" scripts/report_skips.py ${strict:+"$strict"} "$reports"
[[ -z $failed ]] || die "to repeat what failed: ./run test${full:+ --full}$failed"
say "all tests passed"
