// One short tensor program, run with fusion and without it.

#include <raddle/raddle.h>

#include <exception>
#include <iostream>

namespace rd = raddle;

namespace {

/// A gated layer with a residual connection, then the largest probability in each row.
rd::Tensor confidence(const rd::Tensor& x, const rd::Tensor& weight, const rd::Tensor& bias) {
  const rd::Tensor hidden = rd::nn::silu(rd::matmul(x, weight) * 0.1 + bias) * x + x;
  return rd::max(rd::nn::softmax(hidden), -1);
}

void tour() {
  const rd::Device device;
  const rd::Tensor x = rd::random::normal({4, 64}, rd::float32, device, {.seed = 1});
  const rd::Tensor weight = rd::random::normal({64, 64}, rd::float32, device, {.seed = 2});
  const rd::Tensor bias = rd::random::normal({64}, rd::float32, device, {.seed = 3});
  rd::eval(x, weight, bias);

  // Tuning trials would count as launches.
  rd::set_autotune(false);
  std::cout << "max(softmax(silu(x @ w * 0.1 + b) * x + x), -1) on " << device.name() << '\n';
  for (const bool fused : {true, false}) {
    rd::set_fusion(fused);
    const std::int64_t before = rd::stats().kernels_launched;
    const rd::Tensor result = confidence(x, weight, bias);
    rd::eval(result);
    const std::int64_t kernels = rd::stats().kernels_launched - before;
    std::cout << (fused ? "  fused:   " : "  unfused: ") << rd::to_string(result) << " in " << kernels
              << " kernels\n";
  }
}

}  // namespace

int main() {
  try {
    tour();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "tour: " << error.what() << '\n';
    return 1;
  }
}
