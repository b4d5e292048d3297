#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "raddle/tensor.h"

namespace raddle {

/// A view where the strides allow it, else a copy. One size may be -1.
RADDLE_API Tensor reshape(const Tensor& x, const Shape& shape);

// These are views, and cost nothing.
RADDLE_API Tensor permute_dims(const Tensor& x, const Shape& axes);
RADDLE_API Tensor swapaxes(const Tensor& x, int first, int second);
RADDLE_API Tensor moveaxis(const Tensor& x, int source, int destination);
/// Swaps the last two axes.
RADDLE_API Tensor matrix_transpose(const Tensor& x);
RADDLE_API Tensor broadcast_to(const Tensor& x, const Shape& shape);
RADDLE_API Tensor expand_dims(const Tensor& x, int axis = 0);
/// Drops axes of size 1; by default all of them.
RADDLE_API Tensor squeeze(const Tensor& x, const Axes& axes = {});
RADDLE_API Tensor flip(const Tensor& x, const Axes& axes = {});
RADDLE_API std::vector<Tensor> unstack(const Tensor& x, int axis = 0);
RADDLE_API std::vector<Tensor> broadcast_arrays(const std::vector<Tensor>& tensors);
/// Cuts `axis` into equal parts.
RADDLE_API std::vector<Tensor> split(const Tensor& x, std::int64_t sections, int axis = 0);
/// Cuts `axis` before each of `indices`.
RADDLE_API std::vector<Tensor> split(const Tensor& x, const Shape& indices, int axis = 0);
/// Keeps `split(x, {3})` from meaning three parts.
inline std::vector<Tensor> split(const Tensor& x, std::initializer_list<std::int64_t> indices, int axis = 0) {
  return split(x, Shape(indices), axis);
}
/// Replaces two axes with a last one that runs along their diagonal, above the main one if `offset` > 0.
RADDLE_API Tensor diagonal(const Tensor& x, std::int64_t offset = 0, int axis1 = 0, int axis2 = 1);
/// Sliding windows: `axis` counts them, and a new last axis runs along each.
RADDLE_API Tensor unfold(const Tensor& x, int axis, std::int64_t size, std::int64_t step = 1);

/// `x` itself if it is contiguous, else a row-major copy.
RADDLE_API Tensor contiguous(const Tensor& x);
/// A row-major copy in memory of its own: it no longer depends on a base, a file or borrowed memory.
RADDLE_API Tensor copy(const Tensor& x);

RADDLE_API Tensor concat(const std::vector<Tensor>& tensors, int axis = 0);
RADDLE_API Tensor stack(const std::vector<Tensor>& tensors, int axis = 0);

/// Repeats the whole of `x`. The shorter of its shape and `repetitions` gains leading ones.
RADDLE_API Tensor tile(const Tensor& x, const Shape& repetitions);
/// Repeats each element along `axis`; with no axis, of the flattened tensor.
RADDLE_API Tensor repeat(const Tensor& x, std::int64_t repeats, std::optional<int> axis = {});
/// The same with a count for each element. It waits for the counts, since they give the result's shape.
RADDLE_API Tensor repeat(const Tensor& x, const Tensor& repeats, std::optional<int> axis = {});
/// Moves elements toward higher positions, and those that drop off to the start. There is one shift for each
/// of `axes`, or one for all. With no axes it rolls the flattened tensor.
RADDLE_API Tensor roll(const Tensor& x, const Shape& shift, const Axes& axes = {});

struct DiffOptions {
  int axis = -1;
  std::int64_t n = 1;   ///< How many times over.
  Tensor prepend = {};  ///< If defined, these are first joined to `x` along the axis.
  Tensor append = {};
};
/// `x[i + 1] - x[i]` along an axis; for bool, whether the two differ.
RADDLE_API Tensor diff(const Tensor& x, const DiffOptions& options = {});

/// What lies beyond the ends of `a b c`.
enum class PadMode : std::uint8_t {
  constant,
  reflect,   ///< `c b | a b c | b a`
  edge,      ///< `a a | a b c | c c`
  circular,  ///< `b c | a b c | a b`
};

struct PadWidth {
  std::int64_t before = 0;
  std::int64_t after = 0;
};

struct PadOptions {
  PadMode mode = PadMode::constant;
  Scalar constant_values = 0;
};

/// Takes a width for each axis, or one for all. A width may exceed its axis.
RADDLE_API Tensor pad(const Tensor& x, const std::vector<PadWidth>& pad_width, PadOptions options = {});

namespace nn {

/// In PyTorch's order: before and after the last axis, then the one before it, and so on. Negative widths
/// crop.
RADDLE_API Tensor pad(const Tensor& x, const Shape& pad, PadMode mode = PadMode::constant, Scalar value = 0);

}  // namespace nn

}  // namespace raddle
