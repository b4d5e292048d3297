// Runs the kernels of docs/kernels.md on the devices that are named, or else on all, beside the library's
// own.

#include <raddle/raddle.h>

#include <cstdio>

#include "rms_norm.h"
#include "tiled_matmul.h"
#include "vector_add.h"

namespace {

bool agrees(const char* name, const rd::Tensor& own, const rd::Tensor& built_in) {
  const auto error = (rd::max(rd::abs(own - built_in)) / rd::max(rd::abs(built_in))).item<float>();
  std::printf("%-14s %-14s differs from the built-in by %.1e\n", own.device().name().c_str(), name, error);
  return error < (own.dtype() == rd::float32 ? 1e-5 : 2e-3);
}

bool run_on(rd::Device device) {
  const rd::Tensor x = rd::random::normal({70, 104}, rd::float32, device);
  const rd::Tensor y = rd::random::normal({70, 104}, rd::float32, device);
  const rd::Tensor gains = rd::random::normal({104}, rd::float32, device);
  const rd::Tensor a = rd::astype(x, rd::float16);
  const rd::Tensor b = rd::astype(y, rd::float16);
  rd::eval(x, y, gains, a, b);

  bool is_right = agrees("vector_add", vector_add(x, y), x + y);
  // One kernel: the sum moves into its loads, and the activation into its stores.
  const rd::Tensor fused = rd::nn::silu(own_rms_norm(x + y, gains, 1e-6F));
  is_right &= agrees("own_rms_norm", fused, rd::nn::silu(rd::nn::rms_norm(x + y, gains)));
  is_right &= agrees("tiled_matmul", tiled_matmul(a, b), rd::matmul(a, rd::matrix_transpose(b)));
  return is_right;
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<rd::Device> chosen = argc > 1 ? std::vector<rd::Device>() : rd::devices();
  for (int i = 1; i < argc; ++i) chosen.emplace_back(argv[i]);
  bool is_right = true;
  for (const rd::Device device : chosen) is_right &= run_on(device);
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
