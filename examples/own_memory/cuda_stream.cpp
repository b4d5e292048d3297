// Fills and scales the caller's device memory on the caller's stream, with no copy.

#include <cuda_runtime.h>
#include <raddle/raddle.h>

#include <array>
#include <cstdio>

namespace rd = raddle;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw rd::DeviceError(cudaGetErrorString(status));
}

int main() try {
  if (const cudaError_t status = cudaSetDevice(0); status != cudaSuccess) {
    std::printf("Skipped, as there is no GPU: %s\n", cudaGetErrorString(status));
    return 77;
  }
  std::array<float, 4> host = {};
  cudaStream_t stream = nullptr;
  void* twos = nullptr;
  void* sixes = nullptr;
  check(cudaStreamCreate(&stream));
  check(cudaMalloc(&twos, sizeof host));
  check(cudaMalloc(&sixes, sizeof host));
  {
    const rd::Device gpu("cuda:0");
    const rd::StreamScope scope(rd::Stream::adopt(gpu, stream));
    rd::eval_into(rd::full({4}, 2, rd::float32, gpu), rd::borrow(twos, {4}, rd::float32, gpu));
    const rd::Tensor x = rd::borrow(twos, {4}, rd::float32, gpu, {.constant = true});
    rd::eval_into(x * 3, rd::borrow(sixes, {4}, rd::float32, gpu));
    // Both kernels are on the stream by now, so the caller's own work follows them.
    check(cudaMemcpyAsync(host.data(), sixes, sizeof host, cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
  }
  check(cudaFree(twos));
  check(cudaFree(sixes));
  check(cudaStreamDestroy(stream));

  std::printf("%g %g %g %g\n", host[0], host[1], host[2], host[3]);
  const bool allocated_nothing = rd::stats().bytes_peak == 0;
  return host == std::array<float, 4>{6, 6, 6, 6} && allocated_nothing ? 0 : 1;
} catch (const rd::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
