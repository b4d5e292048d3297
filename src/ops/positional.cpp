#include "raddle/positional.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/arithmetic.h"
#include "ops/layer_arguments.h"
#include "ops/positional_frequencies.h"
#include "ops/reinterpret.h"
#include "raddle/complex.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/indexing.h"
#include "raddle/manipulation.h"

namespace raddle::nn {
namespace {

using ops::Domain;
using ops::ElementwiseOp;
using ops::OperationScope;
using ops::Value;

void require_float(DType dtype) {
  if (!is_floating(dtype)) fail<TypeError>("{}: needs a float dtype, not {}.", OperationScope::name(), dtype);
}

void check_base(double base) {
  if (!(base > 0)) fail<ValueError>("{}: the base must be positive, not {}.", OperationScope::name(), base);
}

void check_scaling(const RopeOptions& options) {
  const char* name = OperationScope::name();
  if (options.scaling && options.yarn) fail<ValueError>("{}: takes scaling or yarn, but not both.", name);
  const Llama3Scaling scaling = options.scaling.value_or(Llama3Scaling{});
  if (!(scaling.factor > 0 && scaling.high_freq_factor > scaling.low_freq_factor)) {
    fail<ValueError>("{}: scaling needs a positive factor, and high_freq_factor above low_freq_factor.",
                     name);
  }
  if (!options.yarn) return;
  const YarnScaling& yarn = *options.yarn;
  if (!(yarn.factor > 0 && yarn.original_max_position_embeddings > 0 && yarn.beta_slow > 0 &&
        yarn.beta_fast >= yarn.beta_slow && options.base > 1)) {
    fail<ValueError>(
        "{}: yarn needs a positive factor and context, 0 < beta_slow <= beta_fast, and a base above 1.",
        name);
  }
}

void check_positions(const Tensor& x, std::int64_t pairs, const RopeOptions& options) {
  const char* name = OperationScope::name();
  const std::vector<std::int64_t>& sections = options.sections;
  const Tensor& positions = options.positions;
  if (!sections.empty()) {
    const auto fits = [&](std::int64_t count) { return count >= 0 && count <= pairs; };
    if (!std::all_of(sections.begin(), sections.end(), fits) ||
        std::accumulate(sections.begin(), sections.end(), std::int64_t{0}) != pairs) {
      fail<ValueError>("{}: the sections {} must share out the {} rotated pairs of {}.", name,
                       Shape(sections), pairs, x.shape());
    }
    if (!positions.defined() || positions.ndim() == 0 || positions.shape(0) != std::ssize(sections))
      fail<ValueError>("{}: {} sections need positions whose first axis has that size.", name,
                       sections.size());
  }
  if (!positions.defined()) return;
  ops::require_real(positions);
  Shape given = positions.shape();
  if (!sections.empty()) given.erase(0);
  Shape rows = x.shape();
  rows.pop_back();
  // `[batch, length]` would otherwise pass for `[heads, length]` whenever those sizes agree.
  if ((given.size() > 1 && given.size() != rows.size()) || !broadcasts_to(given, rows)) {
    fail<ValueError>(
        "{}: positions of shape {} must be [length], or have each axis of the rows {} or 1 in its place.",
        name, positions.shape(), rows);
  }
}

/// The elements of a row that are rotated.
std::int64_t checked_rotary_size(const Tensor& x, const RopeOptions& options) {
  const char* name = OperationScope::name();
  require_float(x.dtype());
  if (x.ndim() < 2 || (!options.rotary_size && x.shape(-1) % 2 != 0)) {
    fail<ValueError>("{}: needs [..., length, size] with an even size, not {}.", name, x.shape());
  }
  const std::int64_t size = options.rotary_size.value_or(x.shape(-1));
  if (size < 0 || size > x.shape(-1) || size % 2 != 0)
    fail<ValueError>("{}: rotary_size must be even and fit in a row of {}, but it is {}.", name, x.shape(),
                     size);
  check_base(options.base);
  check_scaling(options);
  check_positions(x, size / 2, options);
  return size;
}

/// The angles of each row of `x`, along a last axis of pairs.
Tensor angles_for(const Tensor& x, std::int64_t size, const RopeOptions& options) {
  const Tensor table = ops::rope_frequencies(size, options, accumulator_of(x.dtype()), x.device());
  if (!options.positions.defined()) {
    const DType whole = fusion::integers_for(
        options.offset, checked_add(options.offset, x.shape(-2)).value_or(options.offset));
    return (fusion::positions({x.shape(-2), 1}, whole, x.device()) + options.offset) * table;
  }
  const auto turned = [&](const Tensor& positions, const Tensor& frequencies) {
    return (astype(expand_dims(positions, -1), table.dtype()) + options.offset) * frequencies;
  };
  if (options.sections.empty()) return turned(options.positions, table);
  Tensor angles;
  for (std::int64_t section = 0; section < std::ssize(options.sections); ++section) {
    const Tensor part = turned(slice(options.positions, {section}), slice(table, {section}));
    angles = section == 0 ? part : angles + part;
  }
  return angles;
}

/// 0 for the first of each pair and 1 for the second, in a row that is `[2, pairs]` or `[pairs, 2]`.
Tensor sides(bool interleaved, Device device) {
  return fusion::positions(interleaved ? Shape{2} : Shape{2, 1}, int32, device);
}

template <DType half>
Tensor words_as_complex(const Tensor& words) {
  static constexpr ElementwiseOp op(
      half == float16 ? "unpack_float16_pair" : "unpack_bfloat16_pair", [](Value word, Value, Value) {
        const Value first = cast(bitcast(cast(word, uint16), half), float32);
        return ir::make_complex(first, cast(bitcast(cast(word >> 16, uint16), half), float32));
      });
  return fusion::apply(op, std::array{Operand(words)}, uint32, complex64, words.shape(), words.device());
}

template <DType half>
Tensor complex_as_words(const Tensor& z) {
  static constexpr ElementwiseOp op(
      half == float16 ? "pack_float16_pair" : "pack_bfloat16_pair", nullptr, ElementwiseOp::plain,
      [](Value pair, Value, Value) {
        const Value first = cast(bitcast(cast(ir::real_part(pair), half), uint16), uint32);
        return first | (cast(bitcast(cast(ir::imaginary_part(pair), half), uint16), uint32) << 16);
      });
  return fusion::apply(op, std::array{Operand(z)}, complex64, uint32, z.shape(), z.device());
}

/// A kernel's vectors run along one axis, which for neighbours would be 2 long. Read as one number each,
/// pairs fill whole vectors. That needs `x` in memory, so it only pays for a large one.
bool rotates_as_complex(const Tensor& x, const RopeOptions& options) {
  constexpr std::int64_t least_size = 32 << 10;
  return options.interleaved && x.size() >= least_size && x.strides().back() == 1 &&
         (x.dtype() == float32 || is_narrow_float(x.dtype()));
}

Tensor rotate_as_complex(const Tensor& x, std::int64_t size, const RopeOptions& options) {
  const DType dtype = x.dtype();
  Tensor pairs = ops::reinterpret_rows(x, dtype == float32 ? complex64 : uint32);
  const Shape rows = pairs.shape();
  if (dtype != float32)
    pairs = (dtype == float16 ? words_as_complex<float16> : words_as_complex<bfloat16>)(pairs);
  const std::int64_t blocks = x.shape(-1) / size;
  Shape blocked = rows;
  blocked.back() = blocks;
  blocked.push_back(size / 2);
  pairs = reshape(pairs, blocked);
  const double factor = options.yarn ? ops::attention_factor(*options.yarn) : 1;
  Tensor rotated = pairs * polar(factor, expand_dims(angles_for(x, size, options), -2));
  if (blocks > 1) rotated = where(fusion::positions({blocks, 1}, int32, x.device()) == 0, rotated, pairs);
  if (dtype != float32)
    rotated = (dtype == float16 ? complex_as_words<float16> : complex_as_words<bfloat16>)(rotated);
  return fusion::take_as(rotated, dtype, x.shape());
}

/// Rotates the first `size` elements of each row, whose length is a multiple of that.
Tensor rotate(const Tensor& x, std::int64_t size, const RopeOptions& options) {
  static constexpr ElementwiseOp turn(
      "rope_turn", [](Value partner, Value sine, Value side) { return partner * sine * (side * 2 - 1); });
  if (rotates_as_complex(x, options)) return rotate_as_complex(x, size, options);
  const int side_axis = options.interleaved ? -1 : -2;
  const std::int64_t blocks = x.shape(-1) / size;
  Shape paired = x.shape();
  paired.back() = blocks;
  paired.push_back(options.interleaved ? size / 2 : 2);
  paired.push_back(options.interleaved ? 2 : size / 2);
  const Tensor pairs = reshape(x, paired);
  Tensor angles = expand_dims(expand_dims(angles_for(x, size, options), -2), side_axis);
  // Sines that only the two of a pair share are not worth a trip through memory.
  if (2 * angles.size() == x.size()) angles = broadcast_to(angles, paired);
  const Tensor straight = pairs * cos(angles);
  const Tensor sine = sin(angles);
  Tensor rotated =
      straight + ops::pointwise(turn, Domain::floats,
                                {flip(pairs, side_axis), sine, sides(options.interleaved, x.device())});
  if (options.yarn) rotated = rotated * ops::attention_factor(*options.yarn);
  if (blocks > 1) rotated = where(fusion::positions({blocks, 1, 1}, int32, x.device()) == 0, rotated, pairs);
  return reshape(astype(rotated, x.dtype()), x.shape());
}

}  // namespace

Tensor rope(const Tensor& x, const RopeOptions& options) {
  const OperationScope scope("rope");
  const std::int64_t size = checked_rotary_size(x, options);
  if (size == 0) return x;
  if (x.shape(-1) % size == 0) return rotate(x, size, options);
  return concat(
      {rotate(slice(x, {ellipsis, Slice{0, size}}), size, options), slice(x, {ellipsis, Slice{size}})}, -1);
}

Tensor alibi_slopes(std::int64_t heads, double max_bias, DType dtype, Device device) {
  const OperationScope scope("alibi_slopes");
  require_float(dtype);
  const Tensor head = astype(fusion::positions({heads}, int32, device), accumulator_of(dtype));
  // Heads beyond a power of two take the slopes halfway between those of the others.
  const auto whole = static_cast<double>(std::bit_floor<std::uint64_t>(std::max<std::int64_t>(heads, 1)));
  const Tensor steps = where(head < whole, head + 1, head + (0.5 - whole));
  return astype(pow(2, steps * (-max_bias / whole)), dtype);
}

Tensor alibi_bias(const Tensor& slopes, std::int64_t queries, std::int64_t keys) {
  const OperationScope scope("alibi_bias");
  require_float(slopes.dtype());
  if (slopes.ndim() != 1) fail<ValueError>("alibi_bias: slopes must be [heads], not {}.", slopes.shape());
  validate_shape(OperationScope::name(), {queries, keys});
  const DType whole = fusion::integers_for(-queries, keys);
  const Tensor query = fusion::positions({queries, 1}, whole, slopes.device()) + (keys - queries);
  const Tensor nearness = -abs(query - fusion::positions({keys}, whole, slopes.device()));
  const Tensor wide = astype(nearness, accumulator_of(slopes.dtype()));
  return astype(wide * reshape(slopes, {slopes.size(), 1, 1}), slopes.dtype());
}

Tensor sinusoidal(const Tensor& positions, std::int64_t size, SinusoidalOptions options) {
  static constexpr ElementwiseOp wave(
      "sine_or_cosine",
      [](Value angle, Value side, Value) {
        const Value sine = ir::apply(ir::Op::sin, {angle});
        return select(side == 0, sine, ir::apply(ir::Op::cos, {angle}));
      },
      ElementwiseOp::costly);
  const OperationScope scope("sinusoidal");
  ops::require_real(positions);
  require_float(options.dtype);
  check_base(options.base);
  if (size < 0 || size % 2 != 0) fail<ValueError>("sinusoidal: the size must be even, not {}.", size);
  Shape shape = positions.shape();
  shape.push_back(size);
  if (validate_shape(OperationScope::name(), shape) == 0)
    return empty(shape, options.dtype, positions.device());

  const double pairs = static_cast<double>(size) / 2;
  const double base =
      options.endpoint && size > 2 ? std::pow(options.base, pairs / (pairs - 1)) : options.base;
  const DType wide = accumulator_of(options.dtype);
  const Tensor table = ops::rope_frequencies(size, {.base = base}, wide, positions.device());
  const Tensor angles =
      expand_dims(astype(expand_dims(positions, -1), wide) * table, options.interleaved ? -1 : -2);
  const Tensor waves =
      ops::pointwise(wave, Domain::floats, {angles, sides(options.interleaved, positions.device())});
  return reshape(astype(waves, options.dtype), shape);
}

}  // namespace raddle::nn
