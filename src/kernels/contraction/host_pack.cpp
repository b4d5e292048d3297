#include <algorithm>

#include "kernels/contraction/host_loops.h"
#include "runtime/cpu/highway_targets.h"
#include "runtime/cpu/precompiled_dtypes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/contraction/host_pack.cpp"
#include <hwy/foreach_target.h>

#include "kernels/contraction/host_vectors.h"

HWY_BEFORE_NAMESPACE();
namespace raddle::kernels::HWY_NAMESPACE {
namespace {

struct Target {
  float* data;
  std::int64_t row_stride;
  std::int64_t panel_stride;
  bool padded;

  HWY_INLINE float* at(std::int64_t row, std::uint64_t column) const {
    return data + row * row_stride + column / panel * panel_stride + column % panel;
  }
};

template <DType dtype>
void copy_rows(const Stored<dtype>* source, std::int64_t stride, std::int64_t rows, std::int64_t columns,
               Target target) {
  // Rows are too short for the hardware's prefetcher to get going.
  const std::int64_t ahead = 8 * stride;
  for (std::int64_t row = 0; row < rows; ++row) {
    const Stored<dtype>* line = source + row * stride;
    std::int64_t column = 0;
    for (; column + panel <= columns; column += panel) {
      float* out = target.at(row, column);
      RADDLE_UNROLL for (std::int64_t offset = 0; offset < panel; offset += lanes) {
        if (offset * sizeof(*line) % 64 == 0) prefetch(line, ahead + column + offset);
        store(load<dtype>(line + column + offset), out + offset);
      }
    }
    for (; column < columns; column += lanes) {
      const std::int64_t left = columns - column;
      store(load<dtype>(line + column, left), target.at(row, column), target.padded ? lanes : left);
    }
  }
}

template <DType dtype>
HWY_INLINE void copy_square(const Stored<dtype>* source, std::int64_t stride, std::int64_t rows,
                            std::int64_t columns, float* out, const Target& target) {
  Vector square[lanes];
  RADDLE_UNROLL for (int column = 0; column < lanes; ++column) {
    square[column] = zeros();
    if (column >= columns) continue;
    prefetch(source, (column + lanes) * stride);
    square[column] = load<dtype>(source + column * stride, rows);
  }
  transpose(square);
  const std::int64_t width = target.padded ? lanes : columns;
  RADDLE_UNROLL for (int row = 0; row < lanes; ++row) {
    if (row < rows) store(square[row], out + row * target.row_stride, width);
  }
}

template <DType dtype>
void copy_columns(const Stored<dtype>* source, std::int64_t stride, std::int64_t rows, std::int64_t columns,
                  Target target) {
  for (std::int64_t column = 0; column < columns; column += lanes) {
    for (std::int64_t row = 0; row < rows; row += lanes) {
      const Stored<dtype>* corner = source + column * stride + row;
      if (row + lanes <= rows && column + lanes <= columns) {
        copy_square<dtype>(corner, stride, lanes, lanes, target.at(row, column), target);
      } else {
        copy_square<dtype>(corner, stride, rows - row, columns - column, target.at(row, column), target);
      }
    }
  }
}

template <DType dtype>
void gather(const HostMatrix& source, std::int64_t rows, std::int64_t columns, Target target) {
  for (std::int64_t column = 0; column < columns; column += lanes) {
    const std::int64_t count = std::min(lanes, columns - column);
    Stored<dtype> run[lanes] = {};
    for (std::int64_t row = 0; row < rows; ++row) {
      const auto* first = static_cast<const Stored<dtype>*>(source.from(row, column).data);
      for (std::int64_t lane = 0; lane < count; ++lane) run[lane] = first[lane * source.column_stride];
      store(load<dtype>(run), target.at(row, column), target.padded ? lanes : count);
    }
  }
}

template <DType dtype>
void copy_as(const HostMatrix& source, std::int64_t rows, std::int64_t columns, const Target& target) {
  if constexpr (runtime::is_precompiled(dtype)) {
    const auto* data = static_cast<const Stored<dtype>*>(source.data);
    if (source.column_stride == 1 || columns == 1)
      return copy_rows<dtype>(data, source.row_stride, rows, columns, target);
    if (source.row_stride == 1 && rows > 1)
      return copy_columns<dtype>(data, source.column_stride, rows, columns, target);
  }
  gather<dtype>(source, rows, columns, target);
}

void copy(const HostMatrix& source, std::int64_t rows, std::int64_t columns, const Target& target) {
  switch (source.dtype) {
    case bool_: return copy_as<bool_>(source, rows, columns, target);
    case float16: return copy_as<float16>(source, rows, columns, target);
    case bfloat16: return copy_as<bfloat16>(source, rows, columns, target);
    default: return copy_as<float32>(source, rows, columns, target);
  }
}

void pack(const HostMatrix& source, std::int64_t rows, std::int64_t columns, HostRows target) {
  copy(source, rows, columns, {target.data, target.stride, panel, false});
}

void pack_panels(const HostMatrix& source, std::int64_t rows, std::int64_t columns, float* target) {
  copy(source, rows, columns, {target, panel, rows * panel, true});
}

}  // namespace
}  // namespace raddle::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace raddle::kernels {

void pack(const HostMatrix& source, std::int64_t rows, std::int64_t columns, HostRows target) {
  RADDLE_DISPATCH(pack)(source, rows, columns, target);
}

void pack_panels(const HostMatrix& source, std::int64_t rows, std::int64_t columns, float* target) {
  RADDLE_DISPATCH(pack_panels)(source, rows, columns, target);
}

}  // namespace raddle::kernels
#endif
