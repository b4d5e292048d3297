#include "kernels/quant/dequantize.h"
#include "ops/quant_parts.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"

namespace raddle {
namespace quant {
namespace {

using kernels::CodeKind;

/// Float32 values of `shape`, from all the rows of `matrix` or from those at `indices`.
Tensor decode(const PackedMatrix& matrix, const Shape& shape, bool is_scaled, const Tensor& indices = {}) {
  const Device device = matrix.data.device();
  if (validate_shape(ops::OperationScope::name(), shape) == 0) return zeros(shape, float32, device);
  kernels::Dequantization work{.layout = matrix.layout, .rows = rows_of(shape), .is_scaled = is_scaled};
  std::vector<Tensor> operands;
  matrix.append_operands(operands);
  if (indices.defined()) {
    work.table_rows = matrix.data.shape(0);
    operands.push_back(indices);
  }
  return fusion::run(kernels::dequantize_routine(work), operands, shape, float32, device);
}

DType result_dtype(const QuantizedTensor& q, std::optional<DType> dtype) {
  if (dtype && !is_floating(*dtype)) {
    fail<TypeError>("{}: the result must be a float, not {}. Use unpack for the codes.",
                    ops::OperationScope::name(), *dtype);
  }
  return dtype.value_or(q.dtype());
}

}  // namespace

Tensor dequantize(const QuantizedTensor& q, std::optional<DType> dtype) {
  const ops::OperationScope scope("dequantize");
  const Shape shape = as_stored(q).shape();
  const Tensor values = astype(decode(packed_matrix(q), shape, true), result_dtype(q, dtype));
  return q.is_transposed() ? matrix_transpose(values) : values;
}

Tensor unpack(const QuantizedTensor& q) {
  const ops::OperationScope scope("unpack");
  const Shape shape = as_stored(q).shape();
  const kernels::FormatInfo& format = kernels::info(q.format());
  Tensor codes = q.data();
  if (format.block_codes > 1) {
    PackedMatrix matrix = packed_matrix(q);
    matrix.layout.has_scales = matrix.layout.has_zero_points = false;
    codes = decode(matrix, shape, false);
    if (q.format() == Format::uint4) codes = codes + 8;
  }
  const DType integers = format.kind == CodeKind::unsigned_integer ? uint8 : int8;
  codes = astype(codes, format.kind == CodeKind::floating ? float32 : integers);
  return q.is_transposed() ? matrix_transpose(codes) : codes;
}

}  // namespace quant

Tensor nn::embedding(const Tensor& indices, const quant::QuantizedTensor& weight,
                     std::optional<DType> dtype) {
  const ops::OperationScope scope("embedding");
  if (weight.ndim() != 2 || weight.is_transposed()) {
    fail<ValueError>("embedding: a quantised weight must be [count, size] and not transposed, but it is {}.",
                     weight.shape());
  }
  if (!is_integer(indices.dtype()))
    fail<TypeError>("embedding: indices must be integers, not {}.", indices.dtype());
  if (weight.shape()[0] == 0 && indices.size() > 0)
    fail<IndexError>("embedding: the weight {} has no rows to select from.", weight.shape());
  Shape shape = indices.shape();
  shape.push_back(weight.shape()[1]);
  const bool is_narrow = size_of(indices.dtype()) < 4 || indices.dtype() == int32;
  const Tensor rows = contiguous(astype(indices, is_narrow ? int32 : int64));
  return astype(quant::decode(quant::packed_matrix(weight), shape, true, rows),
                quant::result_dtype(weight, dtype));
}

}  // namespace raddle
