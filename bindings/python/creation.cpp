#include "raddle/creation.h"

#include <nanobind/stl/vector.h>

#include "arguments.h"
#include "choices.h"
#include "host_data.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/random.h"

namespace raddle::python {
namespace {

using DTypeChoice = std::optional<DType>;
using DeviceChoice = std::optional<DeviceLike>;

Device device_like(const Tensor& x, const DeviceChoice& device) {
  return device ? resolve(device) : x.device();
}

void def_filled(nb::module_& module, const std::string& name, Tensor (*create)(const Shape&, DType, Device),
                const std::string& contents) {
  module.def(
      name.c_str(),
      [create](const Shape& shape, DTypeChoice dtype, const DeviceChoice& device) {
        return create(shape, dtype.value_or(float32), resolve(device));
      },
      "shape"_a, dtype_argument() = nb::none(), "device"_a = nb::none(), without_gil,
      ("A tensor of " + contents + ", by default float32.").c_str());
  module.def((name + "_like").c_str(),
             [create](const Tensor& x, DTypeChoice dtype, const DeviceChoice& device) {
               return create(x.shape(), dtype.value_or(x.dtype()), device_like(x, device));
             },
             "x"_a, dtype_argument() = nb::none(), "device"_a = nb::none(), without_gil,
             ("A tensor of " + contents + " with the shape, dtype and device of `x`.").c_str());
}

Tensor filled(const Shape& shape, Number fill_value, DTypeChoice dtype, Device device) {
  const Scalar value = fill_value.scalar();
  const ReleasedGil released;
  return full(shape, value, dtype, device);
}

Tensor range(Number start, std::optional<Number> stop, Number step, DTypeChoice dtype,
             const DeviceChoice& device) {
  const Scalar first = stop ? start.scalar() : Scalar(0);
  const Scalar last = stop.value_or(start).scalar();
  const Scalar stride = step.scalar();
  const ReleasedGil released;
  return arange(first, last, stride, dtype, resolve(device));
}

/// A number, or what `float` takes as one, such as the 0-d tensor `max(x)`.
Scalar end_of_line(Number end) {
  double real = 0;
  const std::optional<Scalar> number = scalar_from_python(end.object);
  return !number && nb::try_cast(end.object, real) ? Scalar(real) : end.scalar();
}

std::vector<Tensor> grids(const nb::args& arrays, const std::string& indexing) {
  constexpr Choices<MeshIndexing, 2> indexings{"indexing", {"xy", "ij"}};
  return meshgrid(tensors_from_python("meshgrid", arrays), indexings.parse("meshgrid", indexing));
}

Tensor coin_flips(const std::variant<Tensor, double>& p, const std::optional<Shape>& shape,
                  const DeviceChoice& device, std::optional<std::uint64_t> seed) {
  const auto* given = std::get_if<Tensor>(&p);
  if (given == nullptr)
    return random::bernoulli(std::get<double>(p), shape.value_or(Shape()), resolve(device), {.seed = seed});
  const Tensor placed = given->to_device(device_like(*given, device));
  return random::bernoulli(shape ? broadcast_to(placed, *shape) : placed, {.seed = seed});
}

void def_distribution(nb::module_& module, const char* name,
                      Tensor (*draw)(const Shape&, DType, Device, random::Options), const char* description) {
  module.def(
      name,
      [draw](const Shape& shape, DTypeChoice dtype, const DeviceChoice& device,
             std::optional<std::uint64_t> seed) {
        return draw(shape, dtype.value_or(float32), resolve(device), {.seed = seed});
      },
      "shape"_a, dtype_argument() = nb::none(), "device"_a = nb::none(), nb::kw_only(), "seed"_a = nb::none(),
      without_gil, description);
}

}  // namespace

void bind_creation(nb::module_& module) {
  def_filled(module, "zeros", &zeros, "zeros");
  def_filled(module, "ones", &ones, "ones");
  def_filled(module, "empty", &empty, "unspecified values");
  module.def(
      "full",
      [](const Shape& shape, Number value, DTypeChoice dtype, const DeviceChoice& device) {
        return filled(shape, value, dtype, resolve(device));
      },
      "shape"_a, "fill_value"_a, dtype_argument() = nb::none(), "device"_a = nb::none(),
      "A tensor of one value. Without a dtype: bool, int64 or float32, after the value's type.");
  module.def(
      "full_like",
      [](const Tensor& x, Number value, DTypeChoice dtype, const DeviceChoice& device) {
        return filled(x.shape(), value, dtype.value_or(x.dtype()), device_like(x, device));
      },
      "x"_a, "fill_value"_a, dtype_argument() = nb::none(), "device"_a = nb::none(),
      "A tensor of one value with the shape, dtype and device of `x`.");
  module.def("arange", &range, "start"_a, "stop"_a = nb::none(), "step"_a = 1, dtype_argument() = nb::none(),
             "device"_a = nb::none(),
             "`start, start + step, ...` short of `stop`: int64, or float32 if any argument is a float.");
  module.def(
      "linspace",
      [](Number start, Number stop, std::int64_t count, DTypeChoice dtype, const DeviceChoice& device,
         bool endpoint) {
        const Scalar first = end_of_line(start);
        const Scalar last = end_of_line(stop);
        const ReleasedGil released;
        return linspace(first, last, count, dtype, resolve(device), {.endpoint = endpoint});
      },
      "start"_a, "stop"_a, "num"_a, nb::kw_only(), dtype_argument() = nb::none(), "device"_a = nb::none(),
      "endpoint"_a = true, "`num` evenly spaced values from `start` to `stop`.");
  module.def(
      "eye",
      [](std::int64_t rows, std::optional<std::int64_t> columns, std::int64_t k, DTypeChoice dtype,
         const DeviceChoice& device) {
        return eye(rows, columns.value_or(rows), k, dtype.value_or(float32), resolve(device));
      },
      "n_rows"_a, "n_cols"_a = nb::none(), "k"_a = 0, dtype_argument() = nb::none(), "device"_a = nb::none(),
      without_gil, "Ones on diagonal `k`, which is above the main one if positive.");
  module.def(
      "meshgrid", &grids, "arrays"_a, "indexing"_a = "xy",
      nb::sig("def meshgrid(*arrays: Tensor, indexing: str = 'xy') -> list[Tensor]"),
      "The views that spread each vector over the grid of them all. With 'xy' the first two swap axes; "
      "with 'ij' none do.");
  module.def("tril", &tril, "x"_a, "k"_a = 0, without_gil,
             "The last two axes with zeros above diagonal `k`.");
  module.def("triu", &triu, "x"_a, "k"_a = 0, without_gil,
             "The last two axes with zeros below diagonal `k`.");
}

void bind_random(nb::module_& module) {
  module.def("seed", &random::seed, "value"_a,
             "Restarts the process's sequence, which otherwise starts from the system's entropy.");
  def_distribution(
      module, "uniform", &random::uniform,
      "Uniform on [0, 1). A `seed` fixes this call's values, and gives the same bits on every device.");
  def_distribution(module, "normal", &random::normal,
                   "Normal with mean 0 and variance 1. A `seed` fixes this call's values.");
  module.def(
      "randint",
      [](std::int64_t low, std::int64_t high, const Shape& shape, DTypeChoice dtype,
         const DeviceChoice& device, std::optional<std::uint64_t> seed) {
        return random::randint(low, high, shape, dtype.value_or(int64), resolve(device), {.seed = seed});
      },
      "low"_a, "high"_a, "shape"_a, dtype_argument() = nb::none(), "device"_a = nb::none(), nb::kw_only(),
      "seed"_a = nb::none(), without_gil,
      "Integers from `low` up to but not including `high`. A `seed` gives the same values on every device.");
  module.def(
      "bernoulli", &coin_flips, "p"_a, "shape"_a = nb::none(), "device"_a = nb::none(), nb::kw_only(),
      "seed"_a = nb::none(), without_gil,
      "True with probability `p`, a number or a tensor. A `seed` gives the same values on every device.");
  module.def(
      "categorical",
      [](const Tensor& logits, int axis, std::optional<std::int64_t> num_samples,
         std::optional<std::uint64_t> seed) {
        return random::categorical(logits, {axis, num_samples, seed});
      },
      "logits"_a, "axis"_a = -1, nb::kw_only(), "num_samples"_a = nb::none(), "seed"_a = nb::none(),
      without_gil,
      "Positions along `axis`, drawn with the probabilities `softmax(logits)`.\n\nWith `num_samples`, the "
      "result has a last axis of that many independent draws.");
}

}  // namespace raddle::python
