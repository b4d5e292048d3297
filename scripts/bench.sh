#!/usr/bin/env bash
# Installs the peers, builds the Python module and the generate example, and times Raddle beside its peers.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"

need_python 'nanobind>=2.5,<4' 'numpy>=2.1' safetensors torch 'transformers>=5'
build python
use_gpu_environment
PYTHONPATH=$root/build/python/python:$root${PYTHONPATH:+:$PYTHONPATH} exec "$python" -m bench "$@"
