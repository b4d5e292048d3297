#include "kernels/einsum/host_mode_source.h"

#include <algorithm>
#include <cstring>

#include "runtime/cpu/highway_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/einsum/host_mode_source.cpp"
#include <hwy/foreach_target.h>

#include "kernels/contraction/host_vectors.h"

HWY_BEFORE_NAMESPACE();
namespace raddle::kernels::HWY_NAMESPACE {
namespace {

using Transfer = HostModeSource::Transfer;

/// Moves elements of `parts` reals each.
template <typename Real, int parts, bool doubles_lines>
class Mover {
 public:
  explicit Mover(const Transfer& transfer)
      : at_(transfer),
        source_(static_cast<const Real*>(transfer.source)),
        sign_(transfer.conjugates ? -1 : 1) {}

  void run() const {
    // Lines that lie side by side share cache lines.
    constexpr std::int64_t together = 16;
    const std::int64_t per_panel = at_.width / parts;
    for (std::int64_t line = 0; line < at_.lines; line += together) {
      const std::int64_t stop_line = std::min(line + together, at_.lines);
      Real* panel = static_cast<Real*>(at_.target);
      for (std::int64_t first = 0; first < at_.length; first += per_panel, panel += at_.panel_stride) {
        const std::int64_t count = std::min(per_panel, at_.length - first);
        if (at_.has_runs) {
          move_runs(line, stop_line, at_.offsets + first, count, panel);
        } else {
          move_elements(line, stop_line, at_.offsets + first, count, panel);
        }
      }
    }
  }

 private:
  using Tag = hn::ScalableTag<Real>;
  static constexpr std::int64_t vector_lanes = hn::MaxLanes(Tag());
  static constexpr std::int64_t rows_per_line = doubles_lines ? 2 : 1;

  HWY_INLINE void move(const Real* from, Real* to, std::int64_t stride, Real sign) const {
    const Real real = from[0];
    to[0] = real;
    if constexpr (parts == 2) {
      const Real imaginary = from[1] * sign;
      to[1] = imaginary;
      if constexpr (doubles_lines) {
        to[stride] = -imaginary;
        to[stride + 1] = real;
      }
    }
  }

  void move_elements(std::int64_t first_line, std::int64_t stop_line, const std::int64_t* offsets,
                     std::int64_t count, Real* panel) const {
    constexpr std::int64_t block = 32;
    const std::int64_t stride = at_.line_stride;
    const Real sign = sign_;
    for (std::int64_t first = 0; first < count; first += block) {
      const std::int64_t stop = std::min(first + block, count);
      for (std::int64_t line = first_line; line < stop_line; ++line) {
        const Real* from = source_ + at_.line_offsets[line] * parts;
        Real* to = panel + line * rows_per_line * stride;
        for (std::int64_t i = first; i < stop; ++i)
          move(from + offsets[i] * parts, to + i * parts, stride, sign);
      }
    }
  }

  void move_runs(std::int64_t first_line, std::int64_t stop_line, const std::int64_t* offsets,
                 std::int64_t count, Real* panel) const {
    const Tag tag;
    const std::int64_t ahead = at_.ahead * parts * sizeof(Real);
    const std::int64_t stride = at_.line_stride;
    const Real sign = sign_;
    const auto conjugating = hn::OddEven(hn::Set(tag, parts == 2 ? sign : 1), hn::Set(tag, 1));
    const auto turning = hn::OddEven(hn::Set(tag, 1), hn::Set(tag, -1));
    for (std::int64_t first = 0, stop = 1; first < count; first = stop++) {
      while (stop < count && offsets[stop] == offsets[stop - 1] + 1) ++stop;
      const std::int64_t reals = (stop - first) * parts;
      for (std::int64_t line = first_line; line < stop_line; ++line) {
        const Real* from = source_ + (at_.line_offsets[line] + offsets[first]) * parts;
        Real* to = panel + line * rows_per_line * stride + first * parts;
        std::int64_t i = 0;
        for (; i + vector_lanes <= reals; i += vector_lanes) {
          __builtin_prefetch(
              reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(from + i) + ahead), 0, 2);
          auto z = hn::LoadU(tag, from + i);
          if constexpr (parts == 2) z = hn::Mul(z, conjugating);
          hn::StoreU(z, tag, to + i);
          if constexpr (doubles_lines)
            hn::StoreU(hn::Mul(hn::Reverse2(tag, z), turning), tag, to + stride + i);
        }
        for (; i < reals; i += parts) move(from + i, to + i, stride, sign);
      }
    }
  }

  const Transfer& at_;
  const Real* source_;
  Real sign_;
};

template <typename Real>
void move_as(const Transfer& transfer) {
  if (!is_complex(transfer.dtype)) return Mover<Real, 1, false>(transfer).run();
  transfer.doubles_lines ? Mover<Real, 2, true>(transfer).run() : Mover<Real, 2, false>(transfer).run();
}

void move_lines(const Transfer& transfer) {
  real_dtype_of(transfer.dtype) == float32 ? move_as<float>(transfer) : move_as<double>(transfer);
}

}  // namespace
}  // namespace raddle::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include "core/fail.h"

namespace raddle::kernels {
namespace {

/// No block of the packed products is larger along either axis.
constexpr std::int64_t most_offsets = 1024;

/// The offsets of `count` indices from `first` on.
void list_offsets(const Modes& modes, int operand, std::int64_t first, std::int64_t count,
                  std::int64_t* offsets) {
  if (modes.count() == 0) return void(*offsets = 0);
  const std::int64_t* extents = modes.extents.data();
  const std::int64_t* strides = modes.strides[operand].data();
  const int last = modes.count() - 1;
  std::int64_t coordinates[max_rank];
  std::int64_t offset = 0;
  for (int mode = last; mode >= 0; --mode) {
    coordinates[mode] = first % extents[mode];
    first /= extents[mode];
    offset += coordinates[mode] * strides[mode];
  }
  while (true) {
    const std::int64_t run = std::min(extents[last] - coordinates[last], count);
    const std::int64_t stride = strides[last];
    for (std::int64_t i = 0; i < run; ++i) *offsets++ = offset + i * stride;
    count -= run;
    if (count == 0) return;
    offset -= std::exchange(coordinates[last], 0) * stride;
    int mode = last - 1;
    for (; coordinates[mode] + 1 == extents[mode]; --mode)
      offset -= std::exchange(coordinates[mode], 0) * strides[mode];
    ++coordinates[mode];
    offset += strides[mode];
  }
}

}  // namespace

void HostModeSource::fill(const Block& block, HostRows target) const {
  const std::int64_t stride = target.stride * size_of(float32) / size_of(real_dtype_of(geometry_.dtype));
  transfer(block, target.data, stride, along_k ? block.depth : block.outers);
}

void HostModeSource::fill_panels(const Block& block, float* panels, std::int64_t width,
                                 std::int64_t lanes) const {
  // Stale bits in the spare lanes could be subnormal, and slow.
  if (block.outers % lanes != 0) {
    const std::int64_t floats =
        block.depth * width * size_of(real_dtype_of(geometry_.dtype)) / size_of(float32);
    std::fill_n(panels + block.outers / width * floats, floats, 0.0F);
  }
  transfer(block, panels, width, width);
}

void HostModeSource::transfer(const Block& block, float* target, std::int64_t line_stride,
                              std::int64_t width) const {
  const std::int64_t parts = is_complex(geometry_.dtype) ? 2 : 1;
  const std::int64_t outer_parts = along_k ? 1 : parts;
  const std::int64_t outers = block.outers / outer_parts;
  const std::int64_t depth = block.depth / parts;
  expect(std::max(outers, depth) <= most_offsets, "a packed block has at most 1024 lines");
  std::int64_t origin = 0;
  std::int64_t outer_offsets[most_offsets];
  std::int64_t k_offsets[most_offsets];
  list_offsets(geometry_.batch, operand_, block.batch, 1, &origin);
  list_offsets(geometry_.outer(operand_), operand_, block.outer / outer_parts, outers, outer_offsets);
  list_offsets(geometry_.k, operand_, block.k / parts, depth, k_offsets);

  const Modes& along = along_k ? geometry_.k : geometry_.n;
  constexpr std::int64_t least_run_bytes = 64;
  const int size = size_of(geometry_.dtype);
  RADDLE_DISPATCH(move_lines)
  ({.dtype = geometry_.dtype,
    .conjugates = geometry_.conjugates[operand_],
    .doubles_lines = !along_k,
    .source = static_cast<const std::byte*>(data_) + origin * size,
    .line_offsets = along_k ? outer_offsets : k_offsets,
    .lines = along_k ? outers : depth,
    .offsets = along_k ? k_offsets : outer_offsets,
    .length = along_k ? depth : outers,
    .has_runs = along.count() > 0 && along.strides[operand_].back() == 1 &&
                along.extents.back() * size >= least_run_bytes,
    .ahead = !along_k ? outers : outer_offsets[std::min<std::int64_t>(outers - 1, 4)] - outer_offsets[0],
    .target = target,
    .line_stride = line_stride,
    .width = width,
    .panel_stride = block.depth * width});
}

}  // namespace raddle::kernels
#endif
