// Prints the seconds that it takes to queue and evaluate the sum of two tiny tensors on the CPU.

#include <raddle/creation.h>
#include <raddle/elementwise.h>
#include <raddle/stream.h>

#include <exception>
#include <vector>

#include "timing.h"

namespace rd = raddle;

int main() try {
  const rd::Tensor x = rd::asarray(std::vector<float>(tiny_size, 1), {tiny_size}, rd::Device::cpu());
  const rd::Tensor y = rd::asarray(std::vector<float>(tiny_size, 2), {tiny_size}, rd::Device::cpu());
  print_seconds([&] { rd::eval(x + y); });
  return (x + y).to_vector<float>() == std::vector<float>(tiny_size, 3) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
