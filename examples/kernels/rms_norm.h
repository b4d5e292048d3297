#pragma once

#include <raddle/kernel.h>

namespace rd = raddle;
namespace rk = raddle::kernel;

inline rd::Tensor own_rms_norm(const rd::Tensor& input, const rd::Tensor& gains, float eps) {
  static const rk::Kernel kernel("own_rms_norm", [](const rk::Code& code) {
    const rk::Input x = code.input(0);
    const rk::Input weight = code.input(1);
    const rk::Output y = code.output();
    code.for_each_row(x, [&](const rk::Row& row) {
      const rk::Value squares = row.sum([&](const rk::At& at) {
        const rk::Value element = x.load(at);
        return element * element;
      });
      const rk::Value scale = rsqrt(squares / row.length() + code.scalar(0));
      row.for_each([&](const rk::At& at) { y.store(at, x.load(at) * scale * weight.load(at)); });
    });
  });
  return kernel({input, gains}, input.shape(), input.dtype(), {.scalars = {eps}});
}
