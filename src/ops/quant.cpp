// The quantised tensor itself. It links no kernel of its own.

#include "raddle/quant.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "ops/quant_parts.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/indexing.h"
#include "raddle/manipulation.h"

namespace raddle {
namespace quant {

using kernels::CodeKind;
using kernels::FormatInfo;
using ops::OperationScope;

namespace {

/// `data` as the format's bytes. Wider integers are taken apart, their lowest byte first.
Tensor bytes_of(const Tensor& data, const FormatInfo& format) {
  if (data.dtype() == format.stored) return data;
  if (!is_integer(data.dtype())) {
    fail<TypeError>("{}: {} codes are packed in {} or other integers, not in {}.", OperationScope::name(),
                    format.name, format.stored, data.dtype());
  }
  const int size = size_of(data.dtype());
  Tensor bytes = data;
  if (size > 1) {
    Shape shape = data.shape();
    shape.back() *= size;
    const Tensor shifts = arange(0, 8 * size, 8, data.dtype(), data.device());
    bytes = reshape(astype(bitwise_right_shift(expand_dims(data, -1), shifts), uint8), shape);
  }
  if (bytes.dtype() == format.stored) return bytes;
  return fusion::reinterpret(bytes, format.stored, bytes.shape(),
                             {bytes.strides(), fusion::offset_of(bytes)});
}

/// What scales of this shape imply, if they cut the tensor evenly.
BlockSize implied_block(const Shape& shape, const Shape& scales) {
  BlockSize block = {1, std::max<std::int64_t>(shape.back(), 1)};
  if (scales.size() != shape.size()) return block;
  for (int back = 1; back <= std::min(shape.size(), 2); ++back) {
    const std::int64_t size = shape[shape.size() - back];
    const std::int64_t count = scales[shape.size() - back];
    if (size > 0 && count > 0 && size % count == 0) block[2 - back] = size / count;
  }
  return *chosen_block(shape, {}, block);
}

void require_same_device(const Tensor& data, const Tensor& part) {
  if (part.device() == data.device()) return;
  fail<ValueError>("{}: the parts are on different devices, {} and {}. Move one with to_device.",
                   OperationScope::name(), data.device().name(), part.device().name());
}

}  // namespace

struct QuantizedAccess {
  static QuantizedTensor build(const Tensor& data, Format format, const PackedOptions& options) {
    const char* name = OperationScope::name();
    const FormatInfo& info = kernels::info(format);
    fusion::require_dtype(data.dtype(), data.device());
    require_plain_float("dtype", options.dtype);
    if (data.ndim() == 0) fail<ValueError>("{}: the data needs at least one axis.", name);
    const Tensor bytes = bytes_of(data, info);
    if (bytes.shape(-1) % info.block_bytes != 0) {
      fail<ValueError>("{}: a row of {} is made of {}-byte blocks, but the data {} has rows of {} bytes.",
                       name, info.name, info.block_bytes, data.shape(), bytes.shape(-1));
    }
    const std::int64_t room = bytes.shape(-1) / info.block_bytes * info.block_codes;
    const std::int64_t columns = options.columns.value_or(room);
    if (columns < 0 || columns > room || (info.kind == CodeKind::gguf && columns != room)) {
      fail<ValueError>("{}: the rows of the data {} hold {} codes of {}, not {}.", name, data.shape(), room,
                       info.name, columns);
    }
    QuantizedTensor q;
    const std::int64_t used = ceil_div(columns, info.block_codes) * info.block_bytes;
    q.data_ = aligned_for_kernels(slice(bytes, {ellipsis, Slice{0, used}}));
    q.shape_ = data.shape();
    q.shape_.back() = columns;
    q.format_ = format;
    q.dtype_ = options.dtype;
    q.nibble_order_ = options.nibble_order;
    q.block_size_ = {1, info.block_codes};
    if (info.kind != CodeKind::gguf) {
      add_scales(q, options);
    } else if (options.scales.defined() || options.zero_points.defined() || options.group_size ||
               options.block_size || options.nibble_order != NibbleOrder::low_first) {
      fail<ValueError>("{}: {} blocks have their own scales and layout. Pass only the data.", name,
                       info.name);
    }
    return q;
  }

  static QuantizedTensor transposed(QuantizedTensor q) {
    std::swap(q.shape_[q.ndim() - 2], q.shape_.back());
    q.is_transposed_ = !q.is_transposed_;
    return q;
  }

 private:
  static void add_scales(QuantizedTensor& q, const PackedOptions& options) {
    const char* name = OperationScope::name();
    const Tensor& scales = options.scales;
    if (!scales.defined()) fail<ValueError>("{}: {} codes need scales.", name, name_of(q.format_));
    if (!is_floating(scales.dtype()))
      fail<TypeError>("{}: the scales must be floats, not {}.", name, scales.dtype());
    require_same_device(q.data_, scales);
    const std::optional<BlockSize> chosen = chosen_block(q.shape_, options.group_size, options.block_size);
    Shape expected;
    if (!chosen && scales.size() == 1) {
      q.block_size_ = {rows_of(q.shape_), q.shape_.back()};
    } else {
      q.block_size_ = chosen ? *chosen : implied_block(q.shape_, scales.shape());
      expected = shape_of_scales(q.shape_, q.block_size_);
      const auto one_each = Shape(std::span(expected).first(q.ndim() - 1));
      if (scales.shape() != expected && (expected.back() != 1 || scales.shape() != one_each)) {
        fail<ValueError>("{}: codes of shape {} in blocks of {} x {} need scales of shape {}, not {}.{}",
                         name, q.shape_, q.block_size_[0], q.block_size_[1], expected, scales.shape(),
                         chosen ? "" : " If the last block is cut short, pass group_size or block_size.");
      }
    }
    q.scales_ = contiguous(reshape(scales.dtype() == float64 ? astype(scales, float32) : scales, expected));

    const Tensor& zero_points = options.zero_points;
    if (!zero_points.defined()) return;
    if (kernels::info(q.format_).kind == CodeKind::floating)
      fail<ValueError>("{}: {} takes no zero points.", name, name_of(q.format_));
    if (!is_integer(zero_points.dtype()))
      fail<TypeError>("{}: the zero points must be integers, not {}.", name, zero_points.dtype());
    require_same_device(q.data_, zero_points);
    if (zero_points.shape() != scales.shape()) {
      fail<ValueError>("{}: the zero points have the shape {}, and the scales {}. Unpack them to one each.",
                       name, zero_points.shape(), scales.shape());
    }
    q.zero_points_ = contiguous(reshape(zero_points, expected));
  }
};

std::string_view name_of(Format format) { return kernels::info(format).name; }

Format format_from_name(std::string_view name) {
  if (name == "fp8") return Format::float8_e4m3fn;
  if (name == "fp4") return Format::float4_e2m1;
  std::string known;
  for (std::size_t i = 0; i < kernels::format_table.size(); ++i) {
    if (kernels::format_table[i].name == name) return static_cast<Format>(i);
    known += text("{}, ", kernels::format_table[i].name);
  }
  fail<ValueError>("quant: there is no format '{}'. The formats are {}fp8 and fp4.", name, known);
}

std::int64_t QuantizedTensor::nbytes() const {
  std::int64_t bytes = 0;
  for (const Tensor* part : {&data_, &scales_, &zero_points_})
    bytes += part->defined() ? part->size() * size_of(part->dtype()) : 0;
  return bytes;
}

QuantizedTensor QuantizedTensor::to_device(Device device) const {
  QuantizedTensor moved = *this;
  moved.data_ = data_.to_device(device);
  if (scales_.defined()) moved.scales_ = scales_.to_device(device);
  if (zero_points_.defined()) moved.zero_points_ = zero_points_.to_device(device);
  return moved;
}

QuantizedTensor from_packed(const Tensor& data, Format format, const PackedOptions& options) {
  const OperationScope scope("from_packed");
  return QuantizedAccess::build(data, format, options);
}

QuantizedTensor as_stored(const QuantizedTensor& q) {
  if (!q.defined()) fail<ValueError>("{}: the quantised tensor is undefined.", OperationScope::name());
  return q.is_transposed() ? QuantizedAccess::transposed(q) : q;
}

std::int64_t rows_of(const Shape& shape) {
  return element_count(Shape(std::span(shape).first(shape.size() - 1)));
}

void require_plain_float(std::string_view role, DType dtype) {
  if (dtype == float32 || dtype == float16 || dtype == bfloat16) return;
  fail<TypeError>("{}: {} must be float32, float16 or bfloat16, not {}.", OperationScope::name(), role,
                  dtype);
}

Tensor aligned_for_kernels(const Tensor& x) {
  if (!x.is_contiguous()) return copy(x);
  const fusion::Node& node = fusion::TensorAccess::node(x);
  const std::int64_t offset =
      fusion::offset_of(x) * size_of(x.dtype()) + (node.is_ready() ? node.binding.offset : 0);
  const bool is_gpu = runtime::Backend::of(x.device()).capabilities().is_gpu();
  return offset % (is_gpu ? kernels::piece_bytes : 4) == 0 ? x : copy(x);
}

std::optional<BlockSize> chosen_block(const Shape& shape, std::optional<std::int64_t> group_size,
                                      std::optional<BlockSize> block_size) {
  const char* name = OperationScope::name();
  if (group_size && block_size) fail<ValueError>("{}: pass group_size or block_size, not both.", name);
  if (!group_size && !block_size) return std::nullopt;
  BlockSize block = block_size.value_or(BlockSize{1, group_size.value_or(0)});
  if (block[0] < 1 || block[1] < 1) fail<ValueError>("{}: a group or block needs sizes of 1 or more.", name);
  const std::int64_t rows = shape.size() > 1 ? shape[shape.size() - 2] : 1;
  block = {std::min(block[0], std::max<std::int64_t>(rows, 1)),
           std::min(block[1], std::max<std::int64_t>(shape.back(), 1))};
  if (shape.size() > 2 && rows % block[0] != 0) {
    fail<ValueError>("{}: in a stack of matrices, {}, a block's {} rows must divide each one's.", name, shape,
                     block[0]);
  }
  return block;
}

Shape shape_of_scales(Shape shape, BlockSize block) {
  shape.back() = ceil_div(shape.back(), block[1]);
  if (shape.size() > 1) shape[shape.size() - 2] = ceil_div(shape[shape.size() - 2], block[0]);
  return shape;
}

PackedMatrix packed_matrix(const QuantizedTensor& q) {
  const bool has_one_scale = q.scales().defined() && q.scales().ndim() == 0;
  return {{.format = q.format(),
           .columns = as_stored(q).shape().back(),
           .row_bytes = q.data().shape(-1),
           .block_rows = has_one_scale ? 0 : q.block_size()[0],
           .block_columns = q.block_size()[1],
           .has_scales = q.scales().defined(),
           .has_zero_points = q.zero_points().defined(),
           .high_nibble_first = q.nibble_order() == NibbleOrder::high_first},
          q.data(),
          q.scales(),
          q.zero_points()};
}

}  // namespace quant

quant::QuantizedTensor matrix_transpose(const quant::QuantizedTensor& q) {
  if (q.ndim() < 2) fail<ValueError>("matrix_transpose: needs at least 2 axes, not the shape {}.", q.shape());
  return quant::QuantizedAccess::transposed(q);
}

std::string to_string(const quant::QuantizedTensor& q) {
  if (!q.defined()) return "QuantizedTensor(undefined)";
  return text("QuantizedTensor({}, shape={}, block_size=[{}, {}], dtype={}, device={})", name_of(q.format()),
              q.shape(), q.block_size()[0], q.block_size()[1], q.dtype(), q.device().name());
}

}  // namespace raddle
