# What the GPU runtimes and their tests need, where Debian and Ubuntu lack it or have it too old.
name: raddle
channels:
  - conda-forge
dependencies:
  # Vulkan: the loader, a software device, and the layers that check our calls.
  - libvulkan-loader
  - libvulkan-headers
  - mesa-lavapipe >=26
  - vulkan-validation-layers
  # For hand-written GLSL alone.
  - shaderc
  # WebGPU. Its C interface still changes between major versions.
  - wgpu-native 27.*
  - webgpu-headers
  # CUDA: NVRTC compiles for NVIDIA cards with none present, and the headers check our declarations.
  - cuda-nvrtc-dev 13.0.*
  - cuda-cudart-dev 13.0.*
  # HIP: hiprtc compiles for AMD cards with none present.
  - hip-runtime-amd 6.3.*
