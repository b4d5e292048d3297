#!/usr/bin/env bash
# make_arm_root.sh FOLDER: unpacks LLVM, Python and the tests' references for 64-bit Arm there, and leaves the
# system's packages alone. FOLDER/python runs that Python under qemu.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"
folder=$1
[[ ! -x $folder/python ]] || exit 0
state=$(mktemp -d)
trap 'rm -rf -- "$state"' EXIT
options=(-qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 -oDir::State::status=/dev/null
  "-oDir::State::Lists=$state/lists" "-oDir::Cache=$state" "-oAPT::Sandbox::User=$(id -un)" -oDebug::NoLocking=1)

say "fetching LLVM and Python for 64-bit Arm"
mkdir -p "$state/lists/partial" "$state/archives/partial" "$folder"
apt-get "${options[@]}" update >&2
llvm=$(apt-cache "${options[@]}" search --names-only '^libllvm[0-9]+' | newest_llvm)
apt-get "${options[@]}" install --yes --download-only --no-install-recommends "$llvm" python3 libpython3-dev \
  libopenblas0-pthread libsndfile1 libsoxr0 >&2
for package in "$state"/archives/*.deb; do dpkg --extract "$package" "$folder"; done
# In place of the links that the package's own script would make.
ln -sf "$folder"/usr/lib/aarch64-linux-gnu/{openblas-pthread/lib*.so.[0-9],}
[[ -e $folder/lib ]] || ln -s usr/lib "$folder/lib"

version=$(readlink "$folder/usr/bin/python3")
platforms=(--platform=manylinux{2014,_2_26,_2_27,_2_28,_2_31,_2_34}_aarch64)
# Later releases of PyTorch for Arm bring gigabytes of CUDA. pip would judge that by this machine's processor.
wheels=("$python" -m pip install --quiet --disable-pip-version-check --only-binary=:all: "${platforms[@]}"
  "--python-version=${version#python}" "--target=$folder/usr/lib/python3/dist-packages")
"${wheels[@]}" --no-deps 'torch==2.9.*' >&2
"${wheels[@]}" 'nanobind>=2.5,<4' 'numpy>=2.1' array-api-strict gguf jinja2 ml_dtypes networkx opt_einsum pytest \
  pytest-xdist safetensors scipy 'scipy-openblas32>=0.3.28,<0.4' soundfile sympy 'transformers>=5' >&2

# Python then takes the script for itself, and so can start other Pythons. On qemu's default processor, OpenBLAS
# picks kernels that give wrong decompositions there.
cat >"$folder/python" <<SCRIPT
#!/bin/sh
PYTHONHOME="$folder/usr" exec qemu-aarch64 -cpu neoverse-n1 -L "$folder" -0 "$folder/python" "$folder/usr/bin/python3" "\$@"
SCRIPT
chmod +x "$folder/python"
