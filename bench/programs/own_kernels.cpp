// Times the tutorial's kernels beside the built-in ones, in turns, on the device that is named.

#include <raddle/raddle.h>

#include <algorithm>
#include <cstdio>
#include <functional>

#include "../../examples/kernels/rms_norm.h"
#include "../../examples/kernels/tiled_matmul.h"
#include "../../examples/kernels/vector_add.h"

namespace {

using Call = std::function<rd::Tensor(const rd::Tensor& x)>;

/// Calls take turns among `inputs`, so that none stays in the cache.
void compare(const char* name, const std::vector<rd::Tensor>& inputs, const Call& own, const Call& built_in) {
  constexpr int rounds = 15;
  const rd::Tensor& x = inputs[0];
  const rd::Tensor wanted = rd::astype(built_in(x), rd::float32);
  if (!(rd::max(rd::abs(rd::astype(own(x), rd::float32) - wanted)) <= 0.02 * rd::max(rd::abs(wanted)))
           .item<bool>())
    throw rd::Error(std::string(name) + " gives another result than the built-in.");
  const rd::Stream stream = rd::Stream::current(x.device());
  std::array<std::vector<double>, 2> seconds;
  for (int round = 0; round < 2 * (rounds + 1); ++round) {
    const Call& call = round % 2 == 0 ? own : built_in;
    // Untimed, so that a GPU is busy while the others are queued.
    rd::eval(call(inputs.back()));
    const rd::Event start = stream.record();
    for (const rd::Tensor& input : inputs) rd::eval(call(input));
    const double time = stream.record().seconds_since(start) / static_cast<double>(inputs.size());
    if (round >= 2) seconds[round % 2].push_back(time);
  }
  for (std::vector<double>& times : seconds) std::sort(times.begin(), times.end());
  const double ours = seconds[0][rounds / 2];
  const double theirs = seconds[1][rounds / 2];
  std::printf("| `%s` | %s | %.1f | %.1f | %.2f |\n", name, rd::to_string(x.shape()).c_str(), 1e6 * ours,
              1e6 * theirs, ours / theirs);
}

}  // namespace

int main(int argc, char** argv) try {
  const rd::Device device = argc > 1 ? rd::Device(argv[1]) : rd::default_device();
  const bool is_gpu = device.info().max_threads > 1;
  const rd::DType dtype = is_gpu ? rd::bfloat16 : rd::float32;
  const auto draw = [&](const rd::Shape& shape) {
    rd::Tensor x = rd::random::normal(shape, dtype, device);
    rd::eval(x);
    return x;
  };
  const auto inputs_of = [&](const rd::Shape& shape) {
    return std::vector{draw(shape), draw(shape), draw(shape), draw(shape)};
  };
  std::printf(
      "%s, `%s`\n\n| Kernel | Input | Own, us | Built-in, us | Ratio of times |\n| --- | --- | --- | --- | "
      "--- |\n",
      device.info().description.c_str(), std::string(rd::name_of(dtype)).c_str());
  const std::int64_t elements = is_gpu ? 1 << 26 : 1 << 24;
  for (const std::int64_t columns : {768, 4096, 16384}) {
    const std::vector<rd::Tensor> inputs = inputs_of({elements / columns, columns});
    const rd::Tensor gains = draw({columns});
    compare(
        "own_rms_norm", inputs, [&](const rd::Tensor& x) { return own_rms_norm(x, gains, 1e-6F); },
        [&](const rd::Tensor& x) { return rd::nn::rms_norm(x, gains); });
    if (columns != 4096) continue;
    const rd::Tensor other = draw(inputs[0].shape());
    compare(
        "own_rms_norm(x + y)", inputs,
        [&](const rd::Tensor& x) { return own_rms_norm(x + other, gains, 1e-6F); },
        [&](const rd::Tensor& x) { return rd::nn::rms_norm(x + other, gains); });
    compare(
        "vector_add", inputs, [&](const rd::Tensor& x) { return vector_add(x, other); },
        [&](const rd::Tensor& x) { return x + other; });
  }
  if (!is_gpu) return 0;
  const rd::Tensor weight = draw({4096, 4096});
  const Call built_in = [&](const rd::Tensor& x) { return rd::matmul(x, rd::matrix_transpose(weight)); };
  const rk::Product product(
      "own_product", [](const rk::Code& code, const rk::At& at) { return code.input(0).load(at); },
      [](const rk::Code& code, const rk::At& at) { return code.input(1).load(at); });
  const std::vector<rd::Tensor> inputs = inputs_of({4096, 4096});
  compare(
      "tiled_matmul", inputs, [&](const rd::Tensor& x) { return tiled_matmul(x, weight); }, built_in);
  compare(
      "Product", inputs,
      [&](const rd::Tensor& x) {
        return product({x, weight}, x.shape(), 4096, dtype);
      },
      built_in);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
