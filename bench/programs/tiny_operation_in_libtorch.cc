// The peer of tiny_operation.cpp. It is no part of the build: overheads.py compiles it against the PyTorch
// that is installed.

#include <ATen/ops/add.h>
#include <ATen/ops/full.h>
#include <c10/core/InferenceMode.h>

#include "timing.h"

int main() {
  // Skips autograd and version counting, which makes this PyTorch's fastest way.
  const c10::InferenceMode inference;
  const at::Tensor x = at::full({tiny_size}, 1.0F);
  const at::Tensor y = at::full({tiny_size}, 2.0F);
  print_seconds([&] { at::add(x, y); });
  return at::add(x, y).equal(at::full({tiny_size}, 3.0F)) ? 0 : 1;
}
