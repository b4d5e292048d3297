#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "raddle/tensor.h"

// Tensors stored as narrow codes with scales. See docs/operations/quant.md.

namespace raddle::quant {

/// How the codes are stored. An element is `(code - zero_point) * scale`.
enum class Format : std::uint8_t {
  int8,
  uint8,  ///< Without zero points, 128 stands for 0.
  int4,
  uint4,  ///< Without zero points, 8 stands for 0.
  float8_e4m3fn,
  float8_e5m2,
  float4_e2m1,
  // GGUF's blocks, which hold their own scales.
  q8_0,
  q4_0,
  q4_k,
  q6_k,
  q5_0,
};

RADDLE_API std::string_view name_of(Format format);
/// Also takes "fp8" for float8_e4m3fn, and "fp4". Throws ValueError if there is none.
RADDLE_API Format format_from_name(std::string_view name);

/// Which half of a byte holds the earlier of two 4-bit codes.
enum class NibbleOrder : std::uint8_t { low_first, high_first };

/// Along the last two axes.
using BlockSize = std::array<std::int64_t, 2>;

/// With none of `group_size`, `block_size` and `per_tensor`, each row (output channel) has one scale.
struct QuantizeOptions {
  std::optional<std::int64_t> group_size = {};  ///< The neighbours along the last axis that share a scale.
  std::optional<BlockSize> block_size = {};
  bool per_tensor = false;
  bool symmetric = true;  ///< If false, an integer format gets a zero point beside each scale.
  NibbleOrder nibble_order = NibbleOrder::low_first;
  /// By default the input's own for 4-bit formats, and float32 for the others.
  std::optional<DType> scale_dtype = {};
};

/// What a checkpoint keeps beside the codes. GGUF's formats take only `dtype`.
struct PackedOptions {
  /// One element, one for each row, or `[..., row blocks, column blocks]`.
  Tensor scales = {};
  Tensor zero_points = {};  ///< Unpacked integers, one for each scale.
  /// One of these is needed if the last group or block is cut short.
  std::optional<std::int64_t> group_size = {};
  std::optional<BlockSize> block_size = {};
  std::optional<std::int64_t> columns = {};  ///< The size of the last axis, if the rows are padded.
  NibbleOrder nibble_order = NibbleOrder::low_first;
  DType dtype = float32;  ///< What `dequantize` gives.
};

struct LinearOptions {
  /// Lets a device round the input to 8-bit integers, with a scale for each 32 or fewer, and multiply
  /// integers. The CPU does so for GGUF's formats. Nothing else does.
  bool allow_rounding = false;
};

/// An immutable tensor of codes that are packed along its last axis. Copies share their memory.
class RADDLE_API QuantizedTensor {
 public:
  /// A handle to nothing, to assign to later. Operations on it throw ValueError.
  QuantizedTensor() = default;

  bool defined() const { return data_.defined(); }
  Format format() const { return format_; }
  /// What `dequantize` gives.
  DType dtype() const { return dtype_; }
  Device device() const { return data_.device(); }
  const Shape& shape() const { return shape_; }
  int ndim() const { return shape_.size(); }
  /// Of the codes, scales and zero points together.
  std::int64_t nbytes() const;
  /// Whether `matrix_transpose` has swapped the last two axes. The members below ignore that.
  bool is_transposed() const { return is_transposed_; }

  /// A row of bytes for each row of codes: uint8, or an 8-bit format's own dtype.
  const Tensor& data() const { return data_; }
  /// 0-d, or `[..., row blocks, column blocks]`. Undefined for GGUF's formats.
  const Tensor& scales() const { return scales_; }
  /// In the shape of the scales, or undefined.
  const Tensor& zero_points() const { return zero_points_; }
  /// The elements that share a scale, or that make one of GGUF's blocks.
  BlockSize block_size() const { return block_size_; }
  NibbleOrder nibble_order() const { return nibble_order_; }

  /// The same codes on `device`. Shares memory if it is there already.
  QuantizedTensor to_device(Device device) const;

 private:
  friend struct QuantizedAccess;

  Tensor data_;
  Tensor scales_;
  Tensor zero_points_;
  Shape shape_;
  BlockSize block_size_ = {1, 1};
  Format format_ = Format::int8;
  NibbleOrder nibble_order_ = NibbleOrder::low_first;
  DType dtype_ = float32;
  bool is_transposed_ = false;
};

/// Rounds each element to the nearest code, with scales that span each group's range. `x` is float32, float16
/// or bfloat16. GGUF's formats are only read.
RADDLE_API QuantizedTensor quantize(const Tensor& x, Format format, const QuantizeOptions& options = {});

/// Takes codes that are packed along the last axis of `data`, as bytes or as little-endian words. Contiguous,
/// aligned bytes are not copied.
RADDLE_API QuantizedTensor from_packed(const Tensor& data, Format format, const PackedOptions& options = {});

/// The values, as `dtype` or else `q.dtype()`. Later elementwise steps fuse into it.
RADDLE_API Tensor dequantize(const QuantizedTensor& q, std::optional<DType> dtype = {});

/// A code for each element, with no scale or zero point applied: int8, uint8 for the unsigned formats, and
/// float32 for the floating ones.
RADDLE_API Tensor unpack(const QuantizedTensor& q);

/// `[..., k]` by `[k, n]`, both int8, with exact int32 sums.
RADDLE_API Tensor int8_matmul(const Tensor& a, const Tensor& b);

}  // namespace raddle::quant

namespace raddle {

/// Swaps the last two axes, at no cost.
RADDLE_API quant::QuantizedTensor matrix_transpose(const quant::QuantizedTensor& q);

/// Products that decode as they go, and sum in float32. A quantised operand is a matrix, but on the left of
/// another it may have any leading axes. The result has the dtype of the plain operand, or else of the left
/// one. They are fastest if the packed axis is the one that is summed over, as in `x @ weight.T`.
RADDLE_API Tensor matmul(const Tensor& a, const quant::QuantizedTensor& b);
RADDLE_API Tensor matmul(const quant::QuantizedTensor& a, const Tensor& b);
/// Two int8 operands with a scale for each row, and no zero points, are summed in int32.
RADDLE_API Tensor matmul(const quant::QuantizedTensor& a, const quant::QuantizedTensor& b);

/// The format, shape and device.
RADDLE_API std::string to_string(const quant::QuantizedTensor& q);

namespace nn {

/// `x @ weight.T + bias`, with `weight` as `[outputs, inputs]`.
RADDLE_API Tensor linear(const Tensor& x, const quant::QuantizedTensor& weight, const Tensor& bias = {},
                         const quant::LinearOptions& options = {});
RADDLE_API Tensor linear(const quant::QuantizedTensor& x, const quant::QuantizedTensor& weight,
                         const Tensor& bias = {});

/// Decodes only the rows at `indices`. One that is out of range throws IndexError when the result is read.
RADDLE_API Tensor embedding(const Tensor& indices, const quant::QuantizedTensor& weight,
                            std::optional<DType> dtype = {});

}  // namespace nn

}  // namespace raddle
