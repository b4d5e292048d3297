#include <algorithm>

#include "kernels/contraction/host_work.h"
#include "kernels/quant/host_rounded.h"
#include "runtime/cpu/highway_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quant/host_rounded_matvec.cpp"
#include <hwy/foreach_target.h>

#include "kernels/quant/host_spans.h"

HWY_BEFORE_NAMESPACE();
namespace raddle::kernels::HWY_NAMESPACE {
namespace {

/// The floats that meet one span, laid out as its codes and its factors are.
template <typename Span>
struct RoundedSpan {
  std::int8_t codes[Span::groups][Span::parts][4 * lanes];
  float scales[Span::factor_vectors * lanes];
  float corrections[Span::factor_vectors * lanes];
};

HWY_INLINE IntegerVector store_rounded(const Rounding& rounding, Vector x, std::int8_t* target) {
  const hn::Rebind<std::int8_t, Floats> narrow;
  const IntegerVector rounded = rounding.round(x);
  hn::StoreU(hn::DemoteTo(narrow, rounded), narrow, target);
  return rounded;
}

/// With one group, a scale for the eight floats that meet in each lane costs no more than one for all 32.
template <typename Span>
void round_by_lanes(const float* x, std::int64_t length, RoundedSpan<Span>& target) {
  if (length < Span::length) target = {};
  for (std::int64_t byte = 0; byte < std::min<std::int64_t>(length, Span::length) / 2; byte += lanes) {
    const float* const source = x + byte / 16 * 32 + byte % 16;
    const Vector early = load(source);
    const Vector late = load(source + 16);
    IntegerVector largest = hn::Max(Rounding::magnitude(early), Rounding::magnitude(late));
    largest = hn::Max(largest, hn::Shuffle2301(largest));
    const Rounding rounding(hn::Max(largest, hn::Shuffle1032(largest)));
    IntegerVector sums = hn::Add(store_rounded(rounding, early, target.codes[0][0] + byte),
                                 store_rounded(rounding, late, target.codes[0][1] + byte));
    sums = hn::Add(sums, hn::Shuffle2301(sums));
    sums = hn::Add(sums, hn::Shuffle1032(sums));
    store(spread<0>(rounding.scale(), 0, 4), target.scales + byte / 4, pieces);
    store(spread<0>(correction_of<Span>(rounding, sums), 0, 4), target.corrections + byte / 4, pieces);
  }
}

template <typename Span>
void round_by_runs(const float* x, RoundedSpan<Span>& target) {
  if (Span::has_minimums) target = {};
  for (int slot = 0; slot < Span::runs; ++slot) {
    const int run = Span::run_at(slot / pieces, slot % pieces);
    const float* const source = x + run * Span::run_length;
    IntegerVector largest = hn::Zero(IntegerLanes());
    for (int at = 0; at < Span::run_length; at += lanes)
      largest = hn::Max(largest, Rounding::magnitude(load(source + at)));
    const Rounding rounding(hn::MaxOfLanes(IntegerLanes(), largest));
    IntegerVector sums = hn::Zero(IntegerLanes());
    for (int at = 0; at < Span::run_length; at += lanes) {
      std::int8_t* const codes = target.codes[slot / pieces][at / 16] + slot % pieces * 16 + at % 16;
      sums = hn::Add(sums, store_rounded(rounding, load(source + at), codes));
    }
    target.scales[run] = hn::GetLane(rounding.scale());
    target.corrections[run + (Span::has_minimums ? Span::runs : 0)] =
        hn::GetLane(correction_of<Span>(rounding, hn::SumOfLanes(IntegerLanes(), sums)));
  }
}

template <typename Span>
HWY_INLINE Vector group_products(const Span& span, const RoundedSpan<Span>& x, int group) {
  IntegerVector sums = hn::Zero(IntegerLanes());
  RADDLE_UNROLL for (int part = 0; part < Span::parts; ++part) {
    const auto rounded = hn::LoadU(hn::RebindToSigned<ByteLanes>(), x.codes[group][part]);
    sums =
        add_byte_products<Span::code_bits>(sums, span.codes(group, part), hn::BitCast(ByteLanes(), rounded));
  }
  return byte_total<Span::code_bits>(sums);
}

template <typename Span>
HWY_INLINE Vector add_products(Vector sums, const Span& span, const RoundedSpan<Span>& x) {
  if constexpr (Span::groups == 1) {
    const Vector products = hn::MulAdd(group_products(span, x, 0), load(x.scales), load(x.corrections));
    return hn::MulAdd(products, span.factors[0], sums);
  } else {
    // A sum of its own keeps the row's chain of additions short.
    Vector own = hn::Mul(span.factors[0], load(x.corrections));
    RADDLE_UNROLL for (int vector = 1; vector < Span::factor_vectors; ++vector) {
      own = hn::MulAdd(span.factors[vector], load(x.corrections + vector * lanes), own);
    }
    RADDLE_UNROLL for (int group = 0; group < Span::groups; ++group) {
      const int run = Span::run_at(group, 0);
      const Vector both = hn::Mul(span.factors[run / lanes], load(x.scales + run / lanes * lanes));
      const Vector scales = spread<2>(both, run % lanes, Span::run_at(group, 1) - run);
      own = hn::MulAdd(group_products(span, x, group), scales, own);
    }
    return hn::Add(sums, own);
  }
}

/// `rows` of `x` by `columns` rows of blocks, which it reads as one stream.
template <typename Span, int rows>
void multiply_rows(const HostRoundedProduct& product, const RoundedSpan<Span>* x, const std::uint8_t* blocks,
                   std::int64_t columns, HostRows out) {
  // The processor's own prefetching stops at the end of each page.
  constexpr int bytes_ahead = 2048;
  const std::int64_t whole_spans = product.k / Span::length;
  const std::int64_t spans = ceil_div(product.k, Span::length);
  const auto last_blocks = static_cast<int>(product.k % Span::length / Span::block_codes);
  for (std::int64_t column = 0; column < columns; ++column) {
    const std::uint8_t* data = blocks + column * product.row_bytes;
    Vector sums[rows];
    RADDLE_UNROLL for (int row = 0; row < rows; ++row) sums[row] = zeros();
    for (std::int64_t at = 0; at < whole_spans; ++at, data += Span::bytes) {
      RADDLE_UNROLL for (int line = 0; line < Span::bytes; line += 64) prefetch(data, bytes_ahead + line);
      const Span span(data, Span::blocks);
      RADDLE_UNROLL for (int row = 0; row < rows; ++row) {
        sums[row] = add_products(sums[row], span, x[row * spans + at]);
      }
    }
    if (Span::blocks > 1 && last_blocks > 0) {
      const Span span(data, last_blocks);
      RADDLE_UNROLL for (int row = 0; row < rows; ++row) {
        sums[row] = add_products(sums[row], span, x[row * spans + whole_spans]);
      }
    }
    RADDLE_UNROLL for (int row = 0; row < rows; ++row) {
      out.row(row)[column] = hn::GetLane(hn::SumOfLanes(Floats(), sums[row]));
    }
  }
}

template <typename Span>
void multiply_few(const HostRoundedProduct& product, const HostOutput& output) {
  const std::int64_t spans = ceil_div(product.k, Span::length);
  constexpr std::int64_t span_floats = sizeof(RoundedSpan<Span>) / sizeof(float);
  auto* const x =
      reinterpret_cast<RoundedSpan<Span>*>(scratch(Scratch::partials, product.m * spans * span_floats));
  const HostRows spare = {scratch(Scratch::task, product.k), product.k};
  for (std::int64_t row = 0; row < product.m; ++row) {
    const auto* floats =
        static_cast<const float*>(as_float_rows(product.x.from(row, 0), 1, product.k, spare).data);
    for (std::int64_t at = 0; at < spans; ++at) {
      if constexpr (Span::groups == 1) {
        round_by_lanes(floats + at * Span::length, product.k - at * Span::length, x[row * spans + at]);
      } else {
        round_by_runs(floats + at * Span::length, x[row * spans + at]);
      }
    }
  }

  // Tasks share no cache line of the result. A tile's blocks stay in the cache for further rows.
  constexpr std::int64_t task_columns = widest_lanes;
  constexpr std::int64_t tile_columns = 64;
  const Destination destination = {output, product.m, product.n};
  const std::int64_t team =
      threads_for(static_cast<double>(product.n * product.row_bytes) * (work_per_byte + product.m));
  run_tasks(ceil_div(product.n, task_columns), team, [&](std::int64_t first, std::int64_t stop) {
    const HostRows tile = {scratch(Scratch::task, product.m * tile_columns), tile_columns};
    const std::int64_t column_stop = std::min(stop * task_columns, product.n);
    for (std::int64_t column = first * task_columns; column < column_stop; column += tile_columns) {
      const std::int64_t columns = std::min(tile_columns, column_stop - column);
      const std::uint8_t* const blocks = product.blocks + column * product.row_bytes;
      std::int64_t row = 0;
      for (; row + 3 <= product.m; row += 3)
        multiply_rows<Span, 3>(product, x + row * spans, blocks, columns, tile.from(row, 0));
      for (; row < product.m; ++row)
        multiply_rows<Span, 1>(product, x + row * spans, blocks, columns, tile.from(row, 0));
      destination.deliver({0, 0, column}, tile.view(), product.m, columns);
    }
  });
}

void host_rounded_matvec(const HostRoundedProduct& product, const HostOutput& output) {
  with_span_of(product.format, [&]<typename Span>() { multiply_few<Span>(product, output); });
}

}  // namespace
}  // namespace raddle::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace raddle::kernels {

void host_rounded_matvec(const HostRoundedProduct& product, const HostOutput& output) {
  RADDLE_DISPATCH_WITH_VNNI(host_rounded_matvec)(product, output);
}

}  // namespace raddle::kernels
#endif
