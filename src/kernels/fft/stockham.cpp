// Stockham's transform, which needs no reordering. In each stage a thread takes whole butterflies into its
// registers, and the stages meet in shared memory. The first reads the input, and the last writes the output.

#include "kernels/fft/stockham.h"

#include <algorithm>
#include <bit>
#include <string>
#include <utility>

#include "core/arithmetic.h"
#include "core/format.h"
#include "kernels/fft/factors.h"
#include "kernels/fft/line_code.h"
#include "lang/gpu.h"

namespace raddle::kernels::fft {
namespace {

/// The complex points that shared memory serves at once.
constexpr int banks = 16;
/// With fewer neighbours in an access to memory, lines are copied through shared memory instead.
constexpr int fewest_neighbours = 8;

/// A line in shared memory, with a gap after each block of points.
struct Spacing {
  int block = 1;
  int gap = 0;
};

/// A stage writes runs of `done` neighbours, `radix * done` apart. An odd multiple spreads them over the
/// banks.
Spacing spacing_after(int done, int radix, std::int64_t padded) {
  const bool collides = radix % 2 == 0 && radix > 2 && done < banks && std::int64_t{done} * radix < padded;
  return collides ? Spacing{done * radix, done} : Spacing{};
}

struct Preference {
  int radix_limit;
  int threads;
  int lines_across;  ///< The fewest lines in a workgroup whose threads run across them.
};

struct Tiling {
  Tiling(const Problem& problem, const runtime::Capabilities& capabilities, Preference preference)
      : radix_limit(preference.radix_limit) {
    const int padded = static_cast<int>(padded_length(pass_of(problem).length));
    const int point_bytes = 2 * size_of(precision_of(problem));
    int done = 1;
    int spaced = padded;
    for (const std::int64_t radix : split_evenly(padded, radix_limit)) {
      radices.push_back(static_cast<int>(radix));
      const Spacing spacing = spacing_after(done, radices.back(), padded);
      spaced = std::max(spaced, padded + padded / spacing.block * spacing.gap);
      done *= radices.back();
    }
    const int points_per_thread = radices[0] * std::max(1, 8 / radices[0]);
    const bool across = input_traffic(problem).across || output_traffic(problem).across;
    lines = std::max(1, preference.threads * points_per_thread / padded);
    if (across) lines = std::max<int>(std::bit_floor(static_cast<unsigned>(lines)), preference.lines_across);
    for (;; lines /= 2) {
      line_stride = spaced;
      if (across || radices.size() == 1) {
        const int period = 2 * std::max(1, banks / lines);
        line_stride = static_cast<int>(round_up(spaced - period / 2, period)) + period / 2;
      }
      if (lines == 1 || std::int64_t{lines} * line_stride * point_bytes <= capabilities.shared_bytes) break;
    }
    // 1024 threads have 64 registers each, of which half may hold points.
    const int most_threads = points_per_thread * point_bytes > 128 ? 512 : 1024;
    threads = static_cast<int>(
        std::min<std::int64_t>({round_up(ceil_div(std::int64_t{lines} * padded, points_per_thread), 32),
                                most_threads, capabilities.max_threads}));
  }

  int radix_limit;
  std::vector<int> radices;
  int lines;
  int line_stride;  ///< In shared memory, in points.
  int threads;
};

/// Of a number that is not negative, which a compiler cannot always tell.
Value quotient(Value x, int divisor) {
  const auto bits = static_cast<unsigned>(divisor);
  return std::has_single_bit(bits) ? x >> std::countr_zero(bits) : cast(cast(x, uint32) / divisor, int32);
}
Value remainder(Value x, int divisor) {
  return std::has_single_bit(static_cast<unsigned>(divisor)) ? x & (divisor - 1)
                                                             : x - quotient(x, divisor) * divisor;
}

class Tracer {
 public:
  Tracer(const Problem& problem, const Tiling& tiling)
      : tiling_(tiling),
        pass_(pass_of(problem)),
        builder_("fft", tiling.threads),
        code_(builder_, problem),
        lines_(code_),
        padded_(static_cast<int>(lines_.tables().padded)),
        reads_across_(input_traffic(problem).across),
        writes_across_(output_traffic(problem).across) {}

  ir::Kernel trace() {
    const bool copies_out =
        pass_.form == Form::from_pairs || scatters(tiling_.radices.back(), writes_across_);
    if (scatters(tiling_.radices.front(), reads_across_)) copy_in();
    if (lines_.tables().convolves() || pass_.weighting == Weighting::spectrum) {
      transform(Round::before_filter, false);
      transform(Round::after_filter, !copies_out);
    } else {
      transform(Round::only, !copies_out);
    }
    if (copies_out) copy_out();
    return builder_.take();
  }

 private:
  /// Bluestein's convolution transforms, filters, and transforms back by conjugating.
  enum class Round : std::uint8_t { only, before_filter, after_filter };

  bool scatters(int radix, bool across) const {
    return !across && padded_ > 2 && padded_ / radix < fewest_neighbours;
  }

  /// This thread's share of the runs, of which each line has `per_line`.
  std::vector<Run> share_out(int per_line, int count, bool across) {
    const int threads = tiling_.threads;
    const int total = tiling_.lines * per_line;
    const int width = across ? tiling_.lines : per_line;
    const Value thread = builder_.thread_id();
    std::vector<Run> runs;
    for (int start = 0; start < total; start += threads) {
      Value fast = remainder(thread + start, width);
      Value slow = quotient(thread + start, width);
      // The same, in forms whose parts a thread's runs share.
      if (threads % width == 0) {
        fast = remainder(thread, width);
        slow = quotient(thread, width) + start / width;
      } else if (width % threads == 0) {
        fast = thread + start % width;
        slow = builder_.constant(start / width, int32);
      }
      Value active;
      if (start + threads > total) {
        active = thread < total - start;
        slow = minimum(slow, total / width - 1);
      }
      runs.push_back({across ? fast : slow, across ? slow : fast, per_line, count, active});
    }
    return runs;
  }

  /// A run lies within one block, or steps over whole ones.
  Value shared_index(const Run& run, int i) const {
    const Value first =
        run.line * tiling_.line_stride + run.first + quotient(run.first, spacing_.block) * spacing_.gap;
    return first * 2 + 2 * (i * run.stride + i * run.stride / spacing_.block * spacing_.gap);
  }

  Points read_shared(const Run& run) const {
    Points points(run.count);
    for (int i = 0; i < run.count; ++i) points[i] = load_pair(shared_, shared_index(run, i));
    return points;
  }

  void write_shared(const Run& run, const Points& points) {
    if (!in_shared())
      shared_ = builder_.shared(points[0].re.dtype(), std::int64_t{2} * tiling_.lines * tiling_.line_stride);
    const auto write = [&] {
      for (int i = 0; i < run.count; ++i) store_pair(shared_, shared_index(run, i), points[i]);
    };
    run.active ? builder_.when(run.active, write) : write();
  }

  bool in_shared() const { return shared_.memory() >= 0; }

  void copy_in() {
    const std::vector<Run> runs = share_out(padded_, 1, false);
    const std::vector<Points> held = read(runs);
    for (std::size_t i = 0; i < runs.size(); ++i) write_shared(runs[i], held[i]);
  }

  void copy_out() {
    lang::barrier(builder_);
    if (pass_.form != Form::from_pairs) {
      for (const Run& run : share_out(static_cast<int>(pass_.output_points()), 1, false)) {
        lines_.write(run, read_shared(run));
      }
      return;
    }
    for (const Run& run : share_out(static_cast<int>(pass_.length / 2 + 1), 1, writes_across_)) {
      Run opposite = run;
      opposite.first = select(run.first == 0, 0, pass_.length - run.first);
      const Complex point = read_shared(run)[0];
      lines_.write_unfolded(run, point, read_shared(opposite)[0]);
    }
  }

  /// All of a thread's reads come before its writes, so that they are in flight together.
  std::vector<Points> read(const std::vector<Run>& runs) {
    if (in_shared()) lang::barrier(builder_);
    std::vector<Points> held;
    held.reserve(runs.size());
    for (const Run& run : runs) held.push_back(in_shared() ? read_shared(run) : lines_.read(run));
    return held;
  }

  void transform(Round round, bool writes_output) {
    int done = 1;
    for (const int radix : tiling_.radices) {
      stage(round, done, radix, writes_output && done * radix == padded_);
      done *= radix;
    }
  }

  void stage(Round round, int done, int radix, bool writes_output) {
    const Tables& tables = lines_.tables();
    const bool is_last = done * radix == padded_;
    // A spectrum's weights lie as the input does.
    const bool reads_memory =
        !in_shared() || (is_last && round == Round::before_filter && pass_.weighting == Weighting::spectrum);
    const std::vector<Run> runs =
        share_out(padded_ / radix, radix, reads_memory ? reads_across_ : writes_output && writes_across_);
    std::vector<Points> held = read(runs);
    if (in_shared() && !writes_output) lang::barrier(builder_);
    spacing_ = spacing_after(done, radix, padded_);

    std::vector<Run> results = runs;
    for (std::size_t i = 0; i < runs.size(); ++i) {
      Points& points = held[i];
      const Value place = is_last ? runs[i].first : remainder(runs[i].first, done);
      for (int r = 1; r < radix && done > 1; ++r) {
        points[r] =
            points[r] *
            lines_.constant(tables.stage(tiling_.radix_limit, done) + std::int64_t{r - 1} * done, place);
      }
      points = butterfly(points);
      results[i].first = is_last ? place : (runs[i].first - place) * radix + place;
      results[i].stride = done;
      for (int k = 0; k < radix && is_last && round != Round::only; ++k) {
        points[k] = convolved(round, runs[i], points[k], place + k * done);
      }
    }
    for (std::size_t i = 0; i < runs.size(); ++i) {
      writes_output ? lines_.write(results[i], held[i]) : write_shared(results[i], held[i]);
    }
  }

  Complex convolved(Round round, const Run& run, Complex point, Value position) const {
    if (pass_.weighting == Weighting::spectrum)
      return round == Round::before_filter ? conjugate(point * lines_.weight(run, position)) : point;
    const Tables& tables = lines_.tables();
    if (round == Round::before_filter) return conjugate(point * lines_.constant(tables.filter, position));
    return conjugate(point) * lines_.constant(tables.chirps, minimum(position, pass_.length - 1));
  }

  const Tiling& tiling_;
  const Pass& pass_;
  Builder builder_;
  FusedCode code_;
  LineCode lines_;
  int padded_;
  bool reads_across_;
  bool writes_across_;
  Array shared_;  ///< Unset until the lines are there.
  Spacing spacing_;
};

class Stockham final : public Variant {
 public:
  explicit Stockham(Tiling tiling) : tiling_(std::move(tiling)) {}

  std::string name() const override {
    return text("stockham_{}_stages_{}_lines_{}_threads", tiling_.radices.size(), tiling_.lines,
                tiling_.threads);
  }
  void build(const Problem& problem, runtime::Backend& backend) override {
    kernel_ = &compile(backend, Tracer(problem, tiling_).trace());
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    launcher.begin(problem);
    LineCode::add_arguments(problem, tiling_.lines, launcher);
    launcher.launch(*kernel_, ceil_div(element_count(pass_of(problem).lines), tiling_.lines));
  }

 private:
  Tiling tiling_;
  const runtime::Executable* kernel_ = nullptr;
};

}  // namespace

Variants stockham_variants(const Problem& problem, const runtime::Capabilities& capabilities) {
  Variants variants;
  for (const Preference preference : {Preference{16, 128, 8}, Preference{16, 256, 16}, Preference{32, 64, 8},
                                      Preference{32, 128, 16}, Preference{8, 256, 4}}) {
    auto variant = std::make_unique<Stockham>(Tiling(problem, capabilities, preference));
    const auto is_same = [&](const std::unique_ptr<Variant>& other) {
      return other->name() == variant->name();
    };
    if (std::none_of(variants.begin(), variants.end(), is_same)) variants.push_back(std::move(variant));
  }
  return variants;
}

}  // namespace raddle::kernels::fft
