#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernels/variant.h"
#include "raddle/tensor.h"

namespace raddle::tuner {

/// Makes a case's operands, and tunes none of the kernels that it takes to make them.
class Inputs {
 public:
  explicit Inputs(Device device) : device_(device) {}

  /// Normal values, since a device's speed depends on the power that its data draws.
  Tensor operator()(const Shape& shape, DType dtype = bfloat16) const;
  Tensor bytes(const Shape& shape, DType dtype) const;
  /// `first`, `first + step` and so on.
  Tensor integers(const Shape& shape, std::int32_t first, std::int32_t step) const;
  /// `[batch, channels, ...]`.
  Tensor images(const Shape& shape, bool channels_last) const;

 private:
  Device device_;
};

struct Case {
  /// On a stream of its own, which has made no choices yet.
  void run(Device device) const;

  std::string name;
  std::function<Tensor(const Inputs&)> program;
};

/// What a table is made from: the work of common models, on a grid fine enough for other sizes to have a
/// neighbour.
std::vector<Case> sweep();

/// What to launch where only the choice matters.
std::unique_ptr<kernels::Variant> idle_variant();

}  // namespace raddle::tuner
