// Quantising, as a composition that fuses into one or two kernels.

#include <algorithm>

#include "core/arithmetic.h"
#include "ops/quant_parts.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/indexing.h"
#include "raddle/manipulation.h"
#include "raddle/reduction.h"

namespace raddle::quant {
namespace {

using kernels::CodeKind;
using kernels::FormatInfo;

/// Zeros change no scale, since every range includes 0.
Tensor padded(const Tensor& matrix, int axis, std::int64_t multiple) {
  Shape missing = matrix.shape();
  missing[axis] = round_up(missing[axis], multiple) - missing[axis];
  return missing[axis] == 0 ? matrix
                            : concat({matrix, zeros(missing, matrix.dtype(), matrix.device())}, axis);
}

/// The code that a block's largest magnitude becomes.
double largest_code(Format format) {
  switch (format) {
    case Format::float8_e4m3fn: return 448;
    case Format::float8_e5m2: return 57344;
    case Format::float4_e2m1: return 6;
    // With so few codes, -8 is worth using. The error is still at most half a step.
    case Format::int4:
    case Format::uint4: return 7.5;
    default: return 127;
  }
}

/// The magnitudes are 0 to 2 in halves, then 3, 4 and 6. Ties go to even codes.
Tensor float4_codes(const Tensor& x) {
  const Tensor size = abs(x);
  const Tensor code =
      where(size < 2, round(size * 2), where(size < 4, round(size) + 2, minimum(round(size * 0.5) + 4, 7)));
  return astype(where(x < 0, code + 8, code), uint8);
}

/// Each has the blocks' four axes.
struct Encoded {
  Tensor codes;
  Tensor scales;
  Tensor zero_points;
};

Encoded encode(const Tensor& blocks, Format format, bool symmetric, DType scale_dtype) {
  const FormatInfo& info = kernels::info(format);
  const int half = 1 << (info.bits() - 1);
  const int lowest = info.kind == CodeKind::signed_integer ? -half : 0;
  const int highest = lowest + 2 * half - 1;
  const DType code_dtype = lowest < 0 ? int8 : uint8;

  const Tensor low = symmetric ? Tensor() : minimum(min(blocks, {1, 3}, {true}), 0);
  const Tensor step = symmetric ? max(abs(blocks), {1, 3}, {true}) / largest_code(format)
                                : (maximum(max(blocks, {1, 3}, {true}), 0) - low) / (highest - lowest);
  Encoded encoded;
  encoded.scales = astype(step, scale_dtype);
  // The codes suit the scale as it is stored.
  const Tensor stored = astype(encoded.scales, float32);
  const Tensor divisor = where(stored == 0, 1, stored);
  const Tensor scaled = blocks / divisor;
  if (format == Format::float4_e2m1) {
    encoded.codes = float4_codes(scaled);
  } else if (info.kind == CodeKind::floating) {
    encoded.codes = astype(clip(scaled, -largest_code(format), largest_code(format)), info.stored);
  } else if (symmetric) {
    encoded.codes = astype(clip(round(scaled) + (lowest + half), lowest, highest), code_dtype);
  } else {
    const Tensor zero_points = clip(lowest - round(low / divisor), lowest, highest);
    encoded.zero_points = astype(zero_points, code_dtype);
    encoded.codes = astype(clip(round(scaled) + zero_points, lowest, highest), code_dtype);
  }
  return encoded;
}

Tensor pack_nibbles(const Tensor& codes, NibbleOrder order) {
  const Tensor even = padded(codes, 1, 2);
  const Tensor pairs = reshape(even, {even.shape(0), even.shape(1) / 2, 2});
  const auto nibbles = [&](std::int64_t place) { return astype(slice(pairs, {ellipsis, place}), uint8); };
  const int low = order == NibbleOrder::low_first ? 0 : 1;
  return bitwise_or(bitwise_and(nibbles(low), 15), bitwise_left_shift(nibbles(1 - low), 4));
}

void check(const Tensor& x, const FormatInfo& format, const QuantizeOptions& options) {
  require_plain_float("the input", x.dtype());
  if (x.ndim() == 0) fail<ValueError>("quantize: the input needs at least one axis. Reshape it to [1].");
  if (format.kind == CodeKind::gguf) {
    fail<ValueError>("quantize: {} is only read from GGUF files. Use int8 or int4 with a group_size of 32.",
                     format.name);
  }
  if (!options.symmetric && format.kind == CodeKind::floating)
    fail<ValueError>("quantize: {} has no zero points, so it is always symmetric.", format.name);
  if (options.per_tensor && (options.group_size || options.block_size))
    fail<ValueError>("quantize: per_tensor cannot go with a group_size or block_size.");
  if (options.scale_dtype) require_plain_float("scale_dtype", *options.scale_dtype);
}

}  // namespace

QuantizedTensor quantize(const Tensor& x, Format format, const QuantizeOptions& options) {
  const ops::OperationScope scope("quantize");
  const FormatInfo& info = kernels::info(format);
  fusion::require_dtype(x.dtype(), x.device());
  check(x, info, options);
  const std::int64_t rows = rows_of(x.shape());
  const std::int64_t columns = x.shape(-1);
  const auto at_least_one = [](std::int64_t size) { return std::max<std::int64_t>(size, 1); };
  const BlockSize block =
      chosen_block(x.shape(), options.group_size, options.block_size)
          .value_or(BlockSize{options.per_tensor ? at_least_one(rows) : 1, at_least_one(columns)});

  const Tensor whole = padded(padded(reshape(x, {rows, columns}), 0, block[0]), 1, block[1]);
  const Tensor blocks =
      reshape(whole, {whole.shape(0) / block[0], block[0], whole.shape(1) / block[1], block[1]});
  const DType scale_dtype = options.scale_dtype.value_or(info.bits() == 4 ? x.dtype() : float32);
  Encoded encoded = encode(astype(blocks, float32), format, options.symmetric, scale_dtype);
  if (options.per_tensor && x.size() == 0) encoded = {encoded.codes, zeros({}, scale_dtype, x.device()), {}};

  Tensor data = slice(reshape(encoded.codes, whole.shape()), {Slice{0, rows}, Slice{0, columns}});
  if (info.bits() == 4) data = pack_nibbles(data, options.nibble_order);
  Shape data_shape = x.shape();
  data_shape.back() = data.shape(1);
  const Shape scales_shape = options.per_tensor ? Shape() : shape_of_scales(x.shape(), block);
  return from_packed(
      reshape(data, data_shape), format,
      {.scales = reshape(encoded.scales, scales_shape),
       .zero_points = encoded.zero_points.defined() ? reshape(encoded.zero_points, scales_shape) : Tensor(),
       .block_size = options.per_tensor ? std::nullopt : std::optional(block),
       .columns = columns,
       .nibble_order = options.nibble_order,
       .dtype = x.dtype()});
}

}  // namespace raddle::quant
