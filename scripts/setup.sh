# shellcheck shell=bash
# Set-up steps for ./run and the scripts that it starts. Source this file; it sets `root` and `python`.
# Every step writes to standard error only, and says nothing when there is nothing to do.

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
python=$root/.venv/bin/python

say() { printf 'run: %s\n' "$*" >&2; }

die() {
  say "$@"
  exit 1
}

has() { command -v "$1" >/dev/null; }

has_apt() { has apt-get && has dpkg-query; }

is_mac() { [[ $(uname -s) == Darwin ]]; }

has_homebrew() { is_mac && has brew; }

can_install() { has_apt && { ((EUID == 0)) || has sudo; }; }

apt_get() {
  local command=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=120 "$@")
  ((EUID == 0)) || command=(sudo "${command[@]}")
  "${command[@]}" >&2
}

# One broken source fails the update, and the others may still have what is needed.
refresh_package_lists() {
  [[ -n ${package_lists_refreshed-} ]] || apt_get update || true
  package_lists_refreshed=yes
}

# installed_packages PATTERN...: prints the names of those that are installed.
installed_packages() {
  { dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true; } | sed -n 's/^installed //p'
}

# Prints Homebrew's name for a Debian package. The compilers come with Xcode's tools, which Homebrew needs too.
formula_for() {
  case $1 in
    ccache | cmake | doxygen | espeak-ng | graphviz) echo "$1" ;;
    libcli11-dev | libfmt-dev | libpcre2-dev | libutf8proc-dev | libxxhash-dev) sed 's/^lib//; s/-dev$//' <<<"$1" ;;
    libgtest-dev) echo googletest ;;
    libhwy-dev) echo highway ;;
    libsndfile1) echo libsndfile ;;
    libsoxr0) echo libsoxr ;;
    ninja-build) echo ninja ;;
    nlohmann-json3-dev) echo nlohmann-json ;;
    pkg-config) echo pkgconf ;;
    python3-venv) echo python3 ;;
  esac
}

need_formulas() {
  local prefix missing=() package formula
  prefix=$(brew --prefix)
  for package in "$@"; do
    formula=$(formula_for "$package")
    [[ -z $formula || -e $prefix/opt/$formula ]] || missing+=("$formula")
  done
  ((${#missing[@]} > 0)) || return 0
  say "installing ${missing[*]} with Homebrew"
  brew install "${missing[@]}" >&2 || die "could not install ${missing[*]}"
}

# need_packages DEB...: installs those that are missing. Where it cannot, it names them and goes on, since
# they may have come from somewhere else.
need_packages() {
  local installed='' missing=() package
  if has_homebrew; then
    need_formulas "$@"
    return 0
  fi
  if has_apt; then installed=$(installed_packages "$@"); fi
  for package in "$@"; do
    [[ $'\n'$installed$'\n' == *$'\n'"$package"$'\n'* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ! can_install; then
    say "cannot install packages here; make sure that you have these (Debian's names): ${missing[*]}"
    return 0
  fi
  say "installing ${missing[*]}"
  refresh_package_lists
  apt_get install -y --no-install-recommends "${missing[@]}" || die "could not install ${missing[*]}"
}

# Prints the newest libllvmNN among the names on standard input, if Raddle can use it.
newest_llvm() {
  sed -nE 's/^libllvm(1[5-9]|[2-9][0-9])(t64)?( .*)?$/libllvm\1\2/p' | sort | tail -n 1
}

# The CPU works without LLVM, only more slowly, so its absence is no error.
need_llvm() {
  local package=''
  if has_apt; then
    [[ -z $(installed_packages 'libllvm*' | newest_llvm) ]] || return 0
  fi
  if can_install; then
    refresh_package_lists
    package=$(apt-cache search --names-only '^libllvm[0-9]+' | newest_llvm)
  fi
  if [[ -n $package ]]; then
    need_packages "$package"
  else
    say "for fast CPU kernels, make sure that you have LLVM's shared library, version 15 or later"
  fi
}

need_build_packages() {
  need_packages g++ cmake ninja-build ccache pkg-config python3-venv python3-dev libhwy-dev libfmt-dev \
    nlohmann-json3-dev libxxhash-dev libcli11-dev libpcre2-dev libutf8proc-dev libopenblas0-pthread
  need_llvm
}

# need_python REQUIREMENT...: makes `$python` an interpreter that has them. A list of those already met
# spares a warm run the start of pip.
need_python() {
  local met=$root/.venv/requirements-met.txt missing=() requirement
  if [[ ! -x $python || ! -e $root/.venv/bin/pip ]]; then
    if has_apt || has_homebrew; then need_packages python3-venv; fi
    # macOS's own is 3.9.
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' || die "python3 must be version 3.10 or later"
    python3 -m venv "$root/.venv" >&2 || die "could not create $root/.venv; install Python 3 with venv"
    : >"$met"
  fi
  for requirement in "$@"; do
    grep -sqxF -- "$requirement" "$met" || missing+=("$requirement")
  done
  ((${#missing[@]} > 0)) || return 0
  say "installing ${missing[*]} into .venv"
  "$python" -m pip install --quiet --disable-pip-version-check "${missing[@]}" >&2 ||
    die "could not install ${missing[*]}"
  printf '%s\n' "${missing[@]}" >>"$met"
}

# install_environment FILE FOLDER: makes the folder what the file asks for. Fails if that needs a conda client, and
# there is none.
install_environment() {
  local file=$root/$1 prefix=$root/$2 client
  ! cmp -s "$file" "$prefix/environment.yml" || return 0
  for client in micromamba mamba conda; do
    has "$client" || continue
    say "installing $1 into $2"
    rm -rf -- "$prefix"
    "$client" env create --yes --quiet --prefix "$prefix" --file "$file" >&2 || die "could not install $1"
    # Its drivers need its C++ runtime, which only wins over the system's if it is found first.
    mkdir "$prefix/lib/cxx"
    ln -s ../libstdc++.so.6 ../libgcc_s.so.1 "$prefix/lib/cxx"
    cp "$file" "$prefix/environment.yml"
    return 0
  done
  return 1
}

# Lets programs find what is in .conda, if it exists. The machine's own GPU drivers stay visible.
use_gpu_environment() {
  local prefix=$root/.conda
  [[ -f $prefix/environment.yml && -z ${gpu_environment_in_use-} ]] || return 0
  gpu_environment_in_use=yes
  # The layer's manifest names no folder, and the system's Vulkan loader does not look in this one.
  local layer=libVkLayer_khronos_validation.so
  [[ -L $prefix/lib/cxx/$layer ]] || ln -sf "../$layer" "$prefix/lib/cxx"
  export CONDA_PREFIX=$prefix
  export LD_LIBRARY_PATH=$prefix/lib/cxx${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  export VK_ADD_DRIVER_FILES=$prefix/share/vulkan/icd.d${VK_ADD_DRIVER_FILES:+:$VK_ADD_DRIVER_FILES}
  export VK_ADD_LAYER_PATH=$prefix/share/vulkan/explicit_layer.d${VK_ADD_LAYER_PATH:+:$VK_ADD_LAYER_PATH}
}

need_gpu_environment() {
  [[ $(uname -sm) == 'Linux x86_64' ]] || return 0
  install_environment environment.yml .conda ||
    say "found no micromamba, mamba or conda, so going on without environment.yml:" \
      "lavapipe, the Vulkan validation layers, wgpu-native, hiprtc and NVRTC are skipped unless you have them"
  use_gpu_environment
}

# Opened at run time, and only to read audio files.
need_audio_packages() { need_packages libsndfile1 libsoxr0; }

# The window, the renderer and its shaders. The system's Vulkan driver is its owner's to install.
need_qview_packages() {
  need_packages libglfw3-dev libimgui-dev libstb-dev libvulkan-dev glslang-tools fonts-dejavu-core
}

# Both binary interfaces of MPI, with their launchers.
need_mpi_packages() { need_packages mpich libmpich-dev openmpi-bin; }

need_test_environment() {
  [[ $(uname -sm) == 'Linux x86_64' ]] || return 0
  install_environment tests/environment.yml .conda-tests || return 0
  export RADDLE_TEST_CUTENSOR=${RADDLE_TEST_CUTENSOR:-$root/.conda-tests/lib/libcutensor.so.2}
  export RADDLE_TEST_JULIA=${RADDLE_TEST_JULIA:-$root/.conda-tests/bin/julia}
}

need_test_packages() {
  # Clang compiles Metal's kernels where there is no Metal.
  need_packages libgtest-dev libgmock-dev clang espeak-ng graphviz locales xvfb xdotool
  need_mpi_packages
  need_audio_packages
  need_qview_packages
  need_python 'nanobind>=2.5,<4' 'numpy>=2.1' array-api-strict gguf llvmlite ml_dtypes mpi4py opt_einsum pillow pytest pytest-xdist \
    qiskit safetensors scipy 'scipy-openblas32>=0.3.28,<0.4' soundfile torch 'transformers>=5'
  need_gpu_environment
  need_test_environment
}

build_reference() (
  need_packages doxygen
  cd "$root" || exit
  doxygen docs/Doxyfile >&2 || die "could not build the reference"
)

# build PRESET [TARGET...]: configures build/PRESET if need be, and brings the targets (or all) up to date.
build() (
  set -o pipefail
  local preset=$1 folder=$root/build/$1
  shift
  cd "$root" || exit
  mkdir -p "$folder" || die "cannot write to $folder"
  # Two runs at once would write the same objects.
  exec 9>"$folder/.lock"
  if has flock; then flock 9; fi
  if has_apt || [[ ! -f $folder/build.ninja ]]; then need_build_packages; fi
  if [[ ! -f $folder/build.ninja || CMakePresets.json -nt $folder/.configured ]]; then
    cmake --preset "$preset" >&2 || die "could not configure the $preset build"
    touch "$folder/.configured"
  fi
  cmake --build "$folder" --target "${@:-all}" 9>&- |
    { grep --line-buffered -vE 'no work to do|Re-checking globbed directories' >&2 || true; } ||
    die "the $preset build failed"
)
