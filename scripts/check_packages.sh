#!/usr/bin/env bash
# Installs the last commit, not the working tree, in each way that starts from its source.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"
need_python build
scratch=$(mktemp -d)
trap 'rm -rf -- "$scratch"' EXIT
cd "$scratch"
commit=$(git -C "$root" rev-parse HEAD)
unset PYTHONPATH LD_LIBRARY_PATH CONDA_PREFIX
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_CACHE_DIR=1
# The builds differ only in their folders, so ccache can serve the later ones.
export TMPDIR=$scratch CCACHE_BASEDIR=$scratch SKBUILD_BUILD_DIR=build

# install_and_use FOLDER REQUIREMENT
install_and_use() {
  say "installing $2 into a new environment"
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet "$2"
  "$1/bin/python" -c '
import raddle as rd
assert (rd.asarray([[1.0, 2], [3, 4]]) @ rd.asarray([[5.0, 6], [7, 8]])).tolist() == [[19, 22], [43, 50]]
assert "scipy_openblas" in rd.lapack_library()
assert rd.linalg.svdvals(rd.asarray([[0.0, 2], [3, 0]], device="cpu")).tolist() == [3, 2]'
  "$1/bin/raddle" doctor | grep '^ok  *LAPACK'
}

install_and_use from-git "git+file://$root@$commit"

git clone --quiet "$root" source
"$python" -m build --sdist --outdir dist source >/dev/null
install_and_use from-sdist dist/*.tar.gz
from-sdist/bin/pip wheel --quiet --no-deps --wheel-dir dist dist/*.tar.gz
install_and_use from-wheel "$(echo dist/*.whl)[cuda]"
is_mac || ls from-wheel/lib/python3*/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12

say "building a project that fetches Raddle with FetchContent"
cmake -S "$root/tests/consumer" -B consumer -G Ninja "-DRADDLE_URL=file://$root" "-DRADDLE_COMMIT=$commit" \
  -DRADDLE_FAMILIES= >/dev/null
cmake --build consumer | tail -n 1
consumer/consumer
