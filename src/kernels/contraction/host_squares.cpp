#include <algorithm>
#include <cstring>

#include "kernels/contraction/host_words.h"
#include "runtime/cpu/highway_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/contraction/host_squares.cpp"
#include <hwy/foreach_target.h>

#include "kernels/contraction/host_vectors.h"

HWY_BEFORE_NAMESPACE();
namespace raddle::kernels::HWY_NAMESPACE {
namespace {

using WordVector = hn::Vec<Words>;

/// Reads only the first `count` elements, which may be none. The other lanes are 0.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> load_first(Tag tag, const hn::TFromD<Tag>* source, std::int64_t count) {
  constexpr std::int64_t all = hn::MaxLanes(Tag());
  if (HWY_LIKELY(count >= all)) return hn::LoadU(tag, source);
  if (count <= 0) return hn::Zero(tag);
#if HWY_TARGET == HWY_AVX3
  return hn::MaskedLoad(hn::FirstN(tag, count), tag, source);
#else
  hn::TFromD<Tag> copy[all] = {};
  std::memcpy(copy, source, count * sizeof(*source));
  return hn::LoadU(tag, copy);
#endif
}

// A reader gives vectors of words in its source's own order. A run is what lies along a vector.

/// Each run is a line.
struct AlongDepth {
  static constexpr SquareOrder order = SquareOrder::by_lines;

  HWY_INLINE WordVector read(std::int64_t line, std::int64_t word) const {
    if (HWY_UNLIKELY(line >= lines)) return hn::Zero(Words());
    const hn::Repartition<std::uint8_t, Words> tag;
    return hn::BitCast(Words(), load_first(tag, data + line * stride + word * 4, bytes - word * 4));
  }

  const std::uint8_t* data;
  std::int64_t stride;
  std::int64_t lines;
  std::int64_t bytes;
};

/// Each run is the same word of every line, and interleaves several steps along k.
template <typename Element>
struct AlongLines {
  static constexpr SquareOrder order = SquareOrder::by_words;

  HWY_INLINE WordVector read(std::int64_t word, std::int64_t line) const {
    constexpr int steps = 4 / sizeof(Element);
    WordVector words = hn::Zero(Words());
    RADDLE_UNROLL for (int index = 0; index < steps; ++index) {
      const std::int64_t step = word * steps + index;
      if (HWY_UNLIKELY(step >= depth)) break;
      // Rows are too short for the hardware's prefetcher to get going.
      prefetch(data, (step + 8) * stride + line);
      const auto part = load_first(hn::Rebind<Element, Words>(), data + step * stride + line, lines - line);
      words = hn::Or(words, hn::ShiftLeftSame(hn::PromoteTo(Words(), part), index * 32 / steps));
    }
    return words;
  }

  const Element* data;
  std::int64_t stride;
  std::int64_t lines;
  std::int64_t depth;
};

template <typename Element>
struct Gathered {
  static constexpr SquareOrder order = SquareOrder::by_lines;

  HWY_NOINLINE WordVector read(std::int64_t line, std::int64_t word) const {
    constexpr std::int64_t steps = 4 / sizeof(Element);
    Element run[lanes * steps] = {};
    const std::int64_t count = line < lines ? std::min(lanes * steps, depth - word * steps) : 0;
    for (std::int64_t index = 0; index < count; ++index)
      run[index] = *static_cast<const Element*>(source.from(line, word * steps + index).data);
    return hn::BitCast(Words(), hn::LoadU(hn::Repartition<Element, Words>(), run));
  }

  HostMatrix source;
  std::int64_t lines;
  std::int64_t depth;
};

struct Squares {
  float* data;
  std::int64_t bands;
  std::int64_t squares;
  SquareOrder order;
  std::uint32_t flipped;
};

template <typename Reader>
void fill(const Reader reader, const Squares target) {
  constexpr bool reads_lines = Reader::order == SquareOrder::by_lines;
  const std::int64_t runs = (reads_lines ? target.bands : target.squares) * square_side;
  const std::int64_t length = (reads_lines ? target.squares : target.bands) * square_side;
  const std::int64_t run_stride = reads_lines ? band_stride(target.squares) : square_words;
  const std::int64_t place_stride = reads_lines ? square_words : band_stride(target.squares);
  const auto square_at = [&](std::uint64_t run, std::uint64_t place) {
    return target.data + run / square_side * run_stride + place / square_side * place_stride;
  };
  const WordVector flipped = hn::Set(Words(), target.flipped);
  if (target.order == Reader::order) {
    for (std::int64_t run = 0; run < runs; ++run) {
      for (std::int64_t place = 0; place < length; place += lanes) {
        store(hn::BitCast(Floats(), hn::Xor(reader.read(run, place), flipped)),
              square_at(run, place) + run % square_side * square_side + place % square_side);
      }
    }
    return;
  }
  for (std::int64_t run = 0; run < runs; run += lanes) {
    for (std::int64_t place = 0; place < length; place += lanes) {
      Vector square[lanes];
      RADDLE_UNROLL for (int index = 0; index < lanes; ++index) square[index] =
          hn::BitCast(Floats(), hn::Xor(reader.read(run + index, place), flipped));
      transpose(square);
      float* out = square_at(run, place) + place % square_side * square_side + run % square_side;
      RADDLE_UNROLL for (int index = 0; index < lanes; ++index)
          store(square[index], out + index * square_side);
    }
  }
}

template <typename Element>
void fill_from(const HostMatrix& source, std::int64_t lines, std::int64_t depth, const Squares& target) {
  constexpr std::int64_t size = sizeof(Element);
  if (source.column_stride == 1) {
    fill(AlongDepth{static_cast<const std::uint8_t*>(source.data), source.row_stride * size, lines,
                    depth * size},
         target);
  } else if (source.row_stride == 1) {
    fill(AlongLines<Element>{static_cast<const Element*>(source.data), source.column_stride, lines, depth},
         target);
  } else {
    fill(Gathered<Element>{source, lines, depth}, target);
  }
}

void pack_squares(const HostMatrix& source, std::int64_t lines, std::int64_t depth, SquareOrder order,
                  std::uint32_t flipped, float* target) {
  const Squares squares = {target, ceil_div(lines, square_side), squares_for(source.dtype, depth), order,
                           flipped};
  if (source.dtype == int8) return fill_from<std::uint8_t>(source, lines, depth, squares);
  fill_from<std::uint16_t>(source, lines, depth, squares);
}

}  // namespace
}  // namespace raddle::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace raddle::kernels {

void pack_squares(const HostMatrix& source, std::int64_t lines, std::int64_t depth, SquareOrder order,
                  std::uint32_t flipped, float* target) {
  RADDLE_DISPATCH(pack_squares)(source, lines, depth, order, flipped, target);
}

}  // namespace raddle::kernels
#endif
