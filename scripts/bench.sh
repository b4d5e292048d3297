#!/usr/bin/env bash
# Installs the peers, builds the Python module and the generate example, and times Raddle beside its peers.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"

# Puts conda-forge's llama.cpp on PATH, unless one is there. With MKL it is large, so it stays out of the
# tests' environment.yml. Without it only its own rows fail, so its absence is no error.
need_llama_cpp() {
  local prefix=$root/build/llama.cpp client
  ! has llama-bench || return 0
  PATH=$PATH:$prefix/bin
  [[ ! -e $prefix/.installed ]] || return 0
  for client in micromamba mamba conda; do
    has "$client" || continue
    say "installing llama.cpp into build/llama.cpp"
    rm -rf -- "$prefix"
    "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      'llama.cpp >=8600 cpu*' >&2 || break
    touch "$prefix/.installed"
    return 0
  done
  say "could not install llama.cpp from conda-forge, which takes micromamba, mamba or conda; going on without it"
}

need_python 'nanobind>=2.5,<4' 'numpy>=2.1' gguf opt_einsum safetensors torch 'transformers>=5'
# It is a peer on the CPU only.
[[ " $* " =~ \ --(help|device[\ =](cuda|hip|metal|vulkan|webgpu)) ]] || need_llama_cpp
build python
use_gpu_environment
PYTHONPATH=$root/build/python/python:$root${PYTHONPATH:+:$PYTHONPATH} exec "$python" -m bench "$@"
