#pragma once

#include <raddle/kernel.h>

namespace rd = raddle;
namespace rk = raddle::kernel;

inline rd::Tensor vector_add(const rd::Tensor& x, const rd::Tensor& y) {
  static const rk::Kernel kernel("vector_add", [](const rk::Code& code) {
    const rk::Input a = code.input(0);
    const rk::Input b = code.input(1);
    const rk::Output sum = code.output();
    code.for_each_element(sum, [&](const rk::At& at) { sum.store(at, a.load(at) + b.load(at)); });
  });
  return kernel({x, y}, x.shape(), x.dtype());
}
