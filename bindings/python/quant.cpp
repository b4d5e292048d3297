#include "raddle/quant.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>

#include <utility>

#include "bindings.h"

namespace raddle::python {
namespace {

using quant::NibbleOrder;
using quant::QuantizedTensor;
using Size = std::optional<std::int64_t>;
using Block = std::optional<std::pair<std::int64_t, std::int64_t>>;

NibbleOrder order_from_name(const std::string& name) {
  if (name == "low_first") return NibbleOrder::low_first;
  if (name == "high_first") return NibbleOrder::high_first;
  throw ValueError("quant: nibble_order is 'low_first' or 'high_first', not '" + name + "'.");
}

std::optional<quant::BlockSize> to_block(const Block& block) {
  return block ? std::optional(quant::BlockSize{block->first, block->second}) : std::nullopt;
}

OptionalTensor if_defined(const Tensor& x) { return x.defined() ? OptionalTensor(x) : std::nullopt; }

QuantizedTensor transpose(const QuantizedTensor& q) {
  if (q.ndim() != 2) throw ValueError("T: needs 2 axes, not the shape " + to_string(q.shape()) + ". Use mT.");
  return matrix_transpose(q);
}

template <typename Left, typename Right>
Tensor product(const Left& a, const Right& b) {
  return matmul(a, b);
}

Tensor plain_linear(const Tensor& x, const QuantizedTensor& weight, const OptionalTensor& bias,
                    bool allow_rounding) {
  return nn::linear(x, weight, bias.value_or(Tensor()), {.allow_rounding = allow_rounding});
}

Tensor packed_linear(const QuantizedTensor& x, const QuantizedTensor& weight, const OptionalTensor& bias) {
  return nn::linear(x, weight, bias.value_or(Tensor()));
}

void bind_class(nb::module_& module) {
  using Self = const QuantizedTensor&;
  nb::class_<QuantizedTensor>(
      module, "QuantizedTensor", nb::is_final(),
      "An immutable tensor of codes that are packed along its last axis.\n\nAn element "
      "is `(code - zero_point) * scale`. Make one with `quantize` or `from_packed`.")
      .def_prop_ro("format", [](Self q) { return name_of(q.format()); })
      .def_prop_ro("shape", &QuantizedTensor::shape)
      .def_prop_ro("ndim", &QuantizedTensor::ndim)
      .def_prop_ro("dtype", &QuantizedTensor::dtype, "What `dequantize` gives.")
      .def_prop_ro("device", &QuantizedTensor::device)
      .def_prop_ro("nbytes", &QuantizedTensor::nbytes, "Of the codes, scales and zero points together.")
      .def_prop_ro("is_transposed", &QuantizedTensor::is_transposed,
                   "Whether the last two axes were swapped. `data`, `scales` and `block_size` ignore that.")
      .def_prop_ro(
          "data", [](Self q) { return q.data(); }, "A row of bytes for each row of codes.")
      .def_prop_ro(
          "scales", [](Self q) { return if_defined(q.scales()); },
          "0-d, or `[..., row blocks, column blocks]`. None for GGUF's formats.")
      .def_prop_ro("zero_points", [](Self q) { return if_defined(q.zero_points()); })
      .def_prop_ro(
          "block_size", [](Self q) { return std::pair(q.block_size()[0], q.block_size()[1]); },
          "The rows and columns that share a scale.")
      .def_prop_ro(
          "nibble_order",
          [](Self q) { return q.nibble_order() == NibbleOrder::low_first ? "low_first" : "high_first"; })
      .def_prop_ro("T", &transpose, "The transpose of a matrix.")
      .def_prop_ro(
          "mT", [](Self q) { return matrix_transpose(q); }, "The same with the last two axes swapped.")
      .def(
          "to_device", [](Self q, const DeviceLike& device) { return q.to_device(resolve(device)); },
          "device"_a, without_gil, "The same codes on `device`. Shares memory if it is there already.")
      .def("__matmul__", &product<QuantizedTensor, Tensor>, nb::is_operator(), without_gil)
      .def("__matmul__", &product<QuantizedTensor, QuantizedTensor>, nb::is_operator(), without_gil)
      .def(
          "__rmatmul__", [](Self q, const Tensor& x) { return matmul(x, q); }, nb::is_operator(), without_gil)
      .def("__repr__", [](Self q) { return to_string(q); });
}

/// Further forms of functions that other files define.
void bind_overloads(nb::module_& core, nb::module_& nn) {
  const char* decodes = "Decodes a quantised operand as it goes, and sums in float32.";
  core.def("matmul", &product<Tensor, QuantizedTensor>, "x1"_a, "x2"_a, without_gil, decodes);
  core.def("matmul", &product<QuantizedTensor, Tensor>, "x1"_a, "x2"_a, without_gil);
  core.def("matmul", &product<QuantizedTensor, QuantizedTensor>, "x1"_a, "x2"_a, without_gil);
  nn.def(
      "linear", &plain_linear, "x"_a, "weight"_a, "bias"_a = nb::none(), nb::kw_only(),
      "allow_rounding"_a = false, without_gil,
      "Decodes a quantised weight as it goes, and sums in float32.\n\n`allow_rounding` lets a device round "
      "`x` to 8-bit integers, with a scale for each 32 or fewer. The CPU does so for GGUF's formats.");
  nn.def("linear", &packed_linear, "x"_a, "weight"_a, "bias"_a = nb::none(), without_gil);
  nn.def(
      "embedding",
      [](const Tensor& indices, const QuantizedTensor& weight, std::optional<DType> dtype) {
        return nn::embedding(indices, weight, dtype);
      },
      "indices"_a, "weight"_a, nb::kw_only(), dtype_argument() = nb::none(), without_gil,
      "Decodes only the rows at `indices`, as `dtype` or else the weight's.");
}

}  // namespace

void bind_quant(nb::module_& module, nb::module_& core, nb::module_& nn) {
  bind_class(module);
  bind_overloads(core, nn);
  module.def(
      "quantize",
      [](const Tensor& x, const std::string& format, Size group_size, const Block& block_size,
         bool per_tensor, bool symmetric, const std::string& nibble_order, std::optional<DType> scale_dtype) {
        return quant::quantize(x, quant::format_from_name(format),
                               {group_size, to_block(block_size), per_tensor, symmetric,
                                order_from_name(nibble_order), scale_dtype});
      },
      "x"_a, "format"_a, nb::kw_only(), "group_size"_a = nb::none(), "block_size"_a = nb::none(),
      "per_tensor"_a = false, "symmetric"_a = true, "nibble_order"_a = "low_first",
      "scale_dtype"_a.noconvert() = nb::none(), without_gil,
      "Rounds to 'int8', 'uint8', 'int4', 'uint4', 'float8_e4m3fn' ('fp8'), 'float8_e5m2' or 'float4_e2m1' "
      "('fp4').\n\nEach row has one scale, unless `group_size` neighbours in a row, a 2-d `block_size` or "
      "the "
      "whole tensor share one. Unless `symmetric`, each scale has a zero point. Scales are in the dtype of "
      "`x` "
      "for 4-bit formats, and else float32.");
  module.def(
      "from_packed",
      [](const Tensor& data, const std::string& format, const OptionalTensor& scales,
         const OptionalTensor& zero_points, Size group_size, const Block& block_size, Size columns,
         const std::string& nibble_order, DType dtype) {
        return quant::from_packed(data, quant::format_from_name(format),
                                  {scales.value_or(Tensor()), zero_points.value_or(Tensor()), group_size,
                                   to_block(block_size), columns, order_from_name(nibble_order), dtype});
      },
      "data"_a, "format"_a, nb::kw_only(), "scales"_a = nb::none(), "zero_points"_a = nb::none(),
      "group_size"_a = nb::none(), "block_size"_a = nb::none(), "columns"_a = nb::none(),
      "nibble_order"_a = "low_first", dtype_argument() = float32, without_gil,
      "Takes codes that are packed along the last axis of `data`, as bytes or little-endian words.\n\nThe "
      "shape "
      "of `scales` tells the groups, unless the last is cut short. `columns` leaves out a row's padding. "
      "'q8_0', 'q5_0', 'q4_0', 'q4_k' and 'q6_k' hold their own scales.");
  module.def("dequantize", &quant::dequantize, "q"_a, dtype_argument() = nb::none(), without_gil,
             "The values, as `dtype` or else `q.dtype`. Later elementwise steps fuse into it.");
  module.def("unpack", &quant::unpack, "q"_a, without_gil,
             "A code for each element, with no scale or zero point applied: int8, uint8 or float32.");
  module.def("int8_matmul", &quant::int8_matmul, "a"_a, "b"_a, without_gil,
             "`[..., k]` by `[k, n]`, both int8, with exact int32 sums.");
}

}  // namespace raddle::python
