// A task unpacks a strip of the blocks' rows to bytes, a part of k at a time, and multiplies it by each panel
// of rounded rows in turn. Its sums are the transpose of the result.

#include <algorithm>
#include <cstring>

#include "kernels/contraction/host_work.h"
#include "kernels/quant/host_rounded.h"
#include "runtime/cpu/highway_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quant/host_rounded_gemm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/quant/host_spans.h"

HWY_BEFORE_NAMESPACE();
namespace raddle::kernels::HWY_NAMESPACE {
namespace {

// Each sum takes two registers: one for a run's integers, and one for the floats.
constexpr int tile_lines = 4;
constexpr int tile_vectors = 2;
constexpr std::int64_t panel_rows = tile_vectors * lanes;
/// So much of a panel stays in the level 1 cache.
constexpr std::int64_t part_depth = 512;

/// One run of each of a panel's rows. A word has four codes.
template <typename Span>
struct RoundedRun {
  std::int32_t words[Span::run_length / 4][panel_rows];
  float scales[panel_rows];
  float corrections[panel_rows];
};

/// A part of one row of blocks, in the order of k.
template <typename Span>
struct Line {
  std::uint8_t codes[part_depth];
  float scales[part_depth / Span::run_length];
  float minimums[part_depth / 32];
};

/// `x` is `[run_length, panel_rows]`.
template <typename Span>
void round_run(const float* x, RoundedRun<Span>& target) {
  const IntegerLanes tag;
  for (int row = 0; row < panel_rows; row += lanes) {
    IntegerVector largest = hn::Zero(tag);
    for (int at = 0; at < Span::run_length; ++at)
      largest = hn::Max(largest, Rounding::magnitude(load(x + at * panel_rows + row)));
    const Rounding rounding(largest);
    IntegerVector sums = hn::Zero(tag);
    for (int at = 0; at < Span::run_length; at += 4) {
      IntegerVector word = hn::Zero(tag);
      RADDLE_UNROLL for (int byte = 0; byte < 4; ++byte) {
        const IntegerVector rounded = rounding.round(load(x + (at + byte) * panel_rows + row));
        word = hn::Or(word, hn::ShiftLeftSame(hn::And(rounded, hn::Set(tag, 0xff)), 8 * byte));
        sums = hn::Add(sums, rounded);
      }
      hn::StoreU(word, tag, &target.words[at / 4][row]);
    }
    store(rounding.scale(), target.scales + row);
    store(correction_of<Span>(rounding, sums), target.corrections + row);
  }
}

template <typename Span>
void round_part(const HostMatrix& x, std::int64_t rows, std::int64_t depth, RoundedRun<Span>* target) {
  constexpr std::int64_t step = 128;
  const HostRows floats = {scratch(Scratch::task, step * panel_rows), panel_rows};
  if (rows < panel_rows) std::fill_n(floats.data, step * panel_rows, 0.0F);
  for (std::int64_t first = 0; first < depth; first += step) {
    const std::int64_t count = std::min(step, depth - first);
    pack(x.from(0, first).transposed(), count, rows, floats);
    for (std::int64_t at = 0; at < count; at += Span::run_length) round_run(floats.row(at), *target++);
  }
}

template <typename Span>
HWY_INLINE void unpack_span(const Span& span, std::int64_t first_run, Line<Span>& line) {
  float factors[Span::factor_vectors * lanes];
  RADDLE_UNROLL for (int vector = 0; vector < Span::factor_vectors; ++vector) {
    store(span.factors[vector], factors + vector * lanes);
  }
  RADDLE_UNROLL for (int run = 0; run < Span::runs; ++run) {
    line.scales[first_run + run] = factors[Span::groups == 1 ? 4 * run : run];
    if constexpr (Span::has_minimums) line.minimums[first_run + run] = factors[Span::runs + run];
  }
  std::uint8_t codes[Span::groups][Span::parts][pieces][16];
  RADDLE_UNROLL for (int at = 0; at < Span::groups * Span::parts; ++at) {
    const int group = at / Span::parts;
    hn::StoreU(span.codes(group, at % Span::parts), ByteLanes(), codes[group][at % Span::parts][0]);
  }
  RADDLE_UNROLL for (int at = 0; at < Span::length / 16; ++at) {
    const int group = at / pieces / Span::parts;
    const int part = at / pieces % Span::parts;
    std::memcpy(line.codes + (first_run + Span::run_at(group, at % pieces)) * Span::run_length + 16 * part,
                codes[group][part][at % pieces], 16);
  }
}

template <typename Span>
void unpack_line(const std::uint8_t* data, std::int64_t depth, Line<Span>& line) {
  constexpr std::int64_t part_bytes = part_depth / Span::length * Span::bytes;
  for (std::int64_t at = 0; at < depth; at += Span::length, data += Span::bytes) {
    RADDLE_UNROLL for (int byte = 0; byte < Span::bytes; byte += 64) prefetch(data, part_bytes + byte);
    const auto blocks =
        static_cast<int>(std::min<std::int64_t>(Span::length, depth - at) / Span::block_codes);
    unpack_span(Span(data, blocks), at / Span::run_length, line);
  }
}

/// `out` is `[tile_lines, panel_rows]`. It asks for two cache lines of `next` with each run.
template <typename Span>
void multiply_tile(const Line<Span>* lines, const RoundedRun<Span>* x, std::int64_t runs, bool accumulate,
                   float* out, const std::byte* next) {
  Vector sums[tile_lines][tile_vectors];
  RADDLE_UNROLL for (int line = 0; line < tile_lines; ++line) {
    RADDLE_UNROLL for (int vector = 0; vector < tile_vectors; ++vector) {
      sums[line][vector] = accumulate ? load(out + line * panel_rows + vector * lanes) : zeros();
    }
  }
  for (std::int64_t run = 0; run < runs; ++run) {
    __builtin_prefetch(next + 128 * run, 0, 2);
    __builtin_prefetch(next + 128 * run + 64, 0, 2);
    IntegerVector products[tile_lines][tile_vectors];
    RADDLE_UNROLL for (int word = 0; word < Span::run_length / 4; ++word) {
      RADDLE_UNROLL for (int line = 0; line < tile_lines; ++line) {
        const auto codes = read<std::uint32_t>(lines[line].codes + run * Span::run_length + 4 * word);
        RADDLE_UNROLL for (int vector = 0; vector < tile_vectors; ++vector) {
          const IntegerVector rounded = hn::LoadU(IntegerLanes(), &x[run].words[word][vector * lanes]);
          IntegerVector& product = products[line][vector];
          if (word == 0) product = hn::Zero(IntegerLanes());
          product = add_byte_products<Span::code_bits>(
              product, hn::BitCast(ByteLanes(), hn::Set(Words(), codes)), hn::BitCast(ByteLanes(), rounded));
        }
      }
    }
    RADDLE_UNROLL for (int line = 0; line < tile_lines; ++line) {
      RADDLE_UNROLL for (int vector = 0; vector < tile_vectors; ++vector) {
        Vector& sum = sums[line][vector];
        const Vector total = byte_total<Span::code_bits>(products[line][vector]);
        const Vector scale = load(x[run].scales + vector * lanes);
        const Vector correction = load(x[run].corrections + vector * lanes);
        if constexpr (Span::has_minimums) sum = hn::MulAdd(correction, splat(lines[line].minimums[run]), sum);
        const Vector scaled = Span::zero == 0 ? hn::Mul(total, scale) : hn::MulAdd(total, scale, correction);
        sum = hn::MulAdd(scaled, splat(lines[line].scales[run]), sum);
      }
    }
  }
  RADDLE_UNROLL for (int line = 0; line < tile_lines; ++line) {
    RADDLE_UNROLL for (int vector = 0; vector < tile_vectors; ++vector) {
      store(sums[line][vector], out + line * panel_rows + vector * lanes);
    }
  }
}

/// Some of a product's rows, few enough to bound the workspace.
template <typename Span>
class Slab {
 public:
  Slab(const HostRoundedProduct& product, std::int64_t first_row, std::int64_t rows)
      : product_(product),
        first_row_(first_row),
        rows_(rows),
        panels_(ceil_div(rows, panel_rows)),
        parts_(ceil_div(product.k, part_depth)),
        // With room for what the last part prefetches.
        rounded_(reinterpret_cast<Run*>(
            scratch(Scratch::partials, (parts_ * panels_ + 2) * part_runs * sizeof(Run) / sizeof(float)))) {}

  void multiply(const Destination& destination) const {
    const double work = static_cast<double>(rows_ * product_.k);
    run_tasks(panels_ * parts_, threads_for(work * work_per_byte * 4),
              [&](std::int64_t first, std::int64_t stop) {
                for (std::int64_t task = first; task < stop; ++task) round(task % parts_, task / parts_);
              });
    const std::int64_t team = threads_for(work * static_cast<double>(product_.n) / 4);
    const std::int64_t strip = std::min<std::int64_t>(round_up(ceil_div(product_.n, 2 * team), 16), 64);
    run_tasks(ceil_div(product_.n, strip), team, [&](std::int64_t first, std::int64_t stop) {
      for (std::int64_t column = first * strip; column < stop * strip; column += strip)
        multiply_strip(column, std::min(strip, product_.n - column), destination);
    });
  }

 private:
  using Run = RoundedRun<Span>;
  static constexpr std::int64_t part_runs = part_depth / Span::run_length;

  Run* rounded(std::int64_t part, std::int64_t index) const {
    return rounded_ + (part * panels_ + index) * part_runs;
  }
  std::int64_t depth_of(std::int64_t part) const {
    return std::min(part_depth, product_.k - part * part_depth);
  }
  std::int64_t rows_of(std::int64_t index) const { return std::min(panel_rows, rows_ - index * panel_rows); }

  void round(std::int64_t part, std::int64_t index) const {
    round_part(product_.x.from(first_row_ + index * panel_rows, part * part_depth), rows_of(index),
               depth_of(part), rounded(part, index));
  }

  void multiply_strip(std::int64_t column, std::int64_t columns, const Destination& destination) const {
    const std::int64_t height = round_up(columns, tile_lines);
    constexpr std::int64_t line_floats = sizeof(Line<Span>) / sizeof(float);
    const auto [line_memory, sums] = task_arrays({height * line_floats, panels_ * height * panel_rows});
    auto* const lines = reinterpret_cast<Line<Span>*>(line_memory);
    std::fill(lines + columns, lines + height, Line<Span>{});
    for (std::int64_t part = 0; part < parts_; ++part) {
      const std::uint8_t* const data = product_.blocks + part * (part_depth / Span::length) * Span::bytes;
      for (std::int64_t line = 0; line < columns; ++line)
        unpack_line(data + (column + line) * product_.row_bytes, depth_of(part), lines[line]);
      for (std::int64_t index = 0; index < panels_; ++index) {
        float* const out = sums + index * height * panel_rows;
        const auto* const next = reinterpret_cast<const std::byte*>(rounded(part, index + 1));
        for (std::int64_t line = 0; line < height; line += tile_lines) {
          const std::int64_t asked = line / tile_lines * part_runs * 128 % (part_runs * sizeof(Run));
          multiply_tile(lines + line, rounded(part, index), depth_of(part) / Span::run_length, part > 0,
                        out + line * panel_rows, next + asked);
        }
        if (part + 1 < parts_) continue;
        destination.deliver({0, first_row_ + index * panel_rows, column}, {out, float32, 1, panel_rows},
                            rows_of(index), columns);
      }
    }
  }

  const HostRoundedProduct& product_;
  std::int64_t first_row_;
  std::int64_t rows_;
  std::int64_t panels_;
  std::int64_t parts_;
  Run* rounded_;
};

void host_rounded_gemm(const HostRoundedProduct& product, const HostOutput& output) {
  const std::int64_t slab_rows = round_up(even_piece(product.m, 512), panel_rows);
  with_span_of(product.format, [&]<typename Span>() {
    for (std::int64_t row = 0; row < product.m; row += slab_rows)
      Slab<Span>(product, row, std::min(slab_rows, product.m - row)).multiply({output, product.m, product.n});
  });
}

}  // namespace
}  // namespace raddle::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace raddle::kernels {

void host_rounded_gemm(const HostRoundedProduct& product, const HostOutput& output) {
  RADDLE_DISPATCH_WITH_VNNI(host_rounded_gemm)(product, output);
}

}  // namespace raddle::kernels
#endif
