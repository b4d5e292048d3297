// The shape operations that cut, repeat or pad.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "arguments.h"
#include "host_data.h"
#include "raddle/dtype_info.h"
#include "raddle/manipulation.h"

namespace raddle::python {
namespace {

using Pair = std::pair<std::int64_t, std::int64_t>;
using Widths = std::variant<std::int64_t, Pair, std::vector<Pair>>;

/// NumPy's names and PyTorch's.
PadMode pad_mode(const std::string& name) {
  if (name == "constant") return PadMode::constant;
  if (name == "reflect") return PadMode::reflect;
  if (name == "edge" || name == "replicate") return PadMode::edge;
  if (name == "circular" || name == "wrap") return PadMode::circular;
  throw ValueError("pad: '" + name + "' is not a mode. Use 'constant', 'reflect', 'edge' or 'circular'.");
}

Tensor padded(const Tensor& x, const Widths& given, const std::string& mode, Number constant_values) {
  std::vector<PadWidth> widths;
  if (const auto* width = std::get_if<std::int64_t>(&given)) {
    widths.push_back({*width, *width});
  } else if (const auto* pair = std::get_if<Pair>(&given)) {
    widths.push_back({pair->first, pair->second});
  } else {
    for (const Pair& each : std::get<std::vector<Pair>>(given)) widths.push_back({each.first, each.second});
  }
  const PadOptions options{pad_mode(mode), constant_values.scalar()};
  const ReleasedGil released;
  return pad(x, widths, options);
}

Tensor repeated(const Tensor& x, OperandLike repeats, std::optional<int> axis) {
  if (const std::optional<Scalar> count = scalar_from_python(repeats.object)) {
    if (!is_integer(result_type(bool_, *count))) throw TypeError("repeat: the count must be an integer.");
    const ReleasedGil released;
    return repeat(x, count->as<std::int64_t>(), axis);
  }
  const TensorObject* given = tensor_object(repeats.object);
  const Tensor counts =
      given != nullptr ? given->read() : tensor_from_python(repeats.object, {}, Device::cpu());
  const ReleasedGil released;
  return repeat(x, counts, axis);
}

}  // namespace

void bind_shape(nb::module_& module, nb::module_& nn_module) {
  module.def(
      "broadcast_arrays",
      [](const nb::args& arrays) {
        return broadcast_arrays(tensors_from_python("broadcast_arrays", arrays));
      },
      nb::sig("def broadcast_arrays(*arrays: Tensor) -> list[Tensor]"),
      "The views of these in the shape that they all broadcast to.");
  module.def(
      "split",
      [](const Tensor& x, const std::variant<std::int64_t, Shape>& cuts, int axis) {
        return std::visit([&](const auto& at) { return split(x, at, axis); }, cuts);
      },
      "x"_a, "indices_or_sections"_a, "axis"_a = 0, without_gil,
      "The views that cut `axis` into this many equal parts, or before each of these positions.");
  module.def("diagonal", &diagonal, "x"_a, "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1, without_gil,
             "The view that replaces two axes with a last one along their diagonal.");
  module.def("unfold", &unfold, "x"_a, "axis"_a, "size"_a, "step"_a = 1, without_gil,
             "The view of sliding windows: `axis` counts them, and a new last axis runs along each.");
  module.def("tile", &tile, "x"_a, "repetitions"_a, without_gil, "Repeats the whole of `x` along each axis.");
  module.def(
      "repeat", &repeated, "x"_a, "repeats"_a, "axis"_a = nb::none(),
      "Repeats each element along `axis`, or of the flattened tensor. It waits for a tensor of counts.");
  module.def(
      "roll",
      [](const Tensor& x, const Shape& shift, const std::optional<Shape>& axis) {
        return roll(x, shift, to_axes(axis));
      },
      "x"_a, "shift"_a, "axis"_a = nb::none(), without_gil,
      "Moves elements toward higher positions, and those that drop off to the start.");
  module.def(
      "diff",
      [](const Tensor& x, int axis, std::int64_t n, const OptionalTensor& prepend,
         const OptionalTensor& append) {
        return diff(x, {axis, n, prepend.value_or(Tensor()), append.value_or(Tensor())});
      },
      "x"_a, nb::kw_only(), "axis"_a = -1, "n"_a = 1, "prepend"_a = nb::none(), "append"_a = nb::none(),
      without_gil, "`x[i + 1] - x[i]` along an axis, `n` times over; for bool, whether the two differ.");
  module.def("pad", &padded, "x"_a, "pad_width"_a, "mode"_a = "constant", nb::kw_only(),
             "constant_values"_a = 0,
             "Pads by a number, by `(before, after)`, or by such a pair for each axis.\n\nThe mode is "
             "'constant', 'reflect', 'edge' or 'circular' (NumPy's 'wrap').");
  nn_module.def(
      "pad",
      [](const Tensor& x, const Shape& widths, const std::string& mode, std::optional<Number> value) {
        const Scalar fill = value ? value->scalar() : Scalar(0);
        const ReleasedGil released;
        return nn::pad(x, widths, pad_mode(mode), fill);
      },
      "x"_a, "pad"_a, "mode"_a = "constant", "value"_a = nb::none(),
      "Pads before and after the last axis, then the one before it, and so on. Negative widths crop.\n\nThe "
      "mode is 'constant', 'reflect', 'replicate' or 'circular'.");
}

}  // namespace raddle::python
