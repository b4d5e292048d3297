// Multiplies two of the caller's arrays into a third, with no copy.

#include <raddle/raddle.h>

#include <array>
#include <cstdio>

namespace rd = raddle;

int main() try {
  std::array<float, 4> a = {1, 2, 3, 4};
  std::array<float, 4> b = {5, 6, 7, 8};
  std::array<float, 4> c = {};

  // Borrowed as constant, an input lets the product wait until it knows where to go.
  const rd::Device cpu = rd::Device::cpu();
  const rd::Tensor left = rd::borrow(a.data(), {2, 2}, rd::float32, cpu, {.constant = true});
  const rd::Tensor right = rd::borrow(b.data(), {2, 2}, rd::float32, cpu, {.constant = true});
  rd::eval_into(rd::matmul(left, right), rd::borrow(c.data(), {2, 2}, rd::float32, cpu));

  std::printf("%g %g %g %g\n", c[0], c[1], c[2], c[3]);
  // Without fusion nothing waits, so the product goes through memory of its own.
  const bool allocated_nothing = rd::stats().bytes_peak == 0 || !rd::fusion_enabled();
  return c == std::array<float, 4>{19, 22, 43, 50} && allocated_nothing ? 0 : 1;
} catch (const rd::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
