// A team takes a few rows of each operand, so that each run that it loads and decodes serves several sums.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "core/format.h"
#include "kernels/contraction/host_work.h"
#include "kernels/epilogue.h"
#include "kernels/quant/nibble_lanes.h"
#include "kernels/quant/packed_product.h"
#include "kernels/quant/packed_reader.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

struct MatvecTiling {
  lang::TeamShape team;
  int rows = 1;  ///< Of the result, for each team.
  int columns = 1;
  int run = 1;  ///< A thread's steps along k at a time.
  int lanes = 1;
  bool fetches_ahead = false;  ///< On a GPU: the loads for the next run start before this one is decoded.
  bool uses_nibble_lanes = false;
};

class MatvecTracer {
 public:
  MatvecTracer(const Problem& problem, const MatvecTiling& tiling, int subgroup_size)
      : product_(product_of(problem)),
        tiling_(tiling),
        builder_("packed_matvec", tiling.team.threads()),
        code_(builder_, problem),
        team_(builder_, subgroup_size, tiling.team, problem.index_dtype),
        left_(builder_, problem, product_.left.layout, 0),
        right_(builder_, problem, product_.right.layout, product_.first_right_operand()),
        m_(code_.extent(problem.axes[1])),
        n_(code_.extent(problem.axes[2])) {
    if (team_.is_gpu()) {
      // With fewer registers, a compiler puts loads off until their values are needed.
      builder_.kernel().resident_groups = 4;
    } else {
      right_.prefetch_rows(tiling.columns);
      if (tiling.uses_nibble_lanes) nibbles_.emplace(code_, tiling.lanes, tiling.columns);
    }
  }

  ir::Kernel trace() {
    const Value tasks = code_.next_argument();
    const Value per_group = code_.next_argument();
    // The key fixes the power of two above m.
    const std::int64_t row_tiles = power_of_two_above(product_.m) / tiling_.rows;
    team_.for_each_task(tasks, per_group, [&](Value task) {
      const Value row = task % row_tiles * tiling_.rows;
      const Value column = task / row_tiles * tiling_.columns;
      const auto work = [&] { finish(row, column, sum_tile(row, column)); };
      // A GPU's spare teams must still reach the barriers.
      team_.is_gpu() || row_tiles <= 2 ? work() : builder_.when(row < m_, work);
    });
    return builder_.take();
  }

 private:
  int count() const { return tiling_.rows * tiling_.columns; }

  std::vector<PackedRun> read(const PackedReader& reader, Value first, int count, Value stop, Value k,
                              LoadTape* tape = nullptr) const {
    std::vector<PackedRun> runs;
    runs.reserve(count);
    for (int i = 0; i < count; ++i)
      runs.push_back(reader.read(minimum(first + i, stop - 1), k, tiling_.run, tiling_.lanes, tape));
    return runs;
  }

  /// A lane for each of the tile's sums.
  Value sum_tile(Value row, Value column) {
    const Value zero = builder_.constant(0, product_.sums_integers ? int32 : float32);
    std::vector<Variable> sums(count());
    for (Variable& sum : sums) sum = Variable(splat(zero, tiling_.lanes));
    nibbles_ ? sum_nibbles(sums, row, column) : sum_runs(sums, row, column);
    Value totals = splat(zero, count());
    for (int i = 0; i < count(); ++i) {
      const Value total = reduce_lanes(Op::add, sums[i].get());
      totals = count() == 1 ? total : select(builder_.iota(int32, count()) == i, total, totals);
    }
    return team_.reduce(Op::add, totals);
  }

  void sum_nibbles(const std::vector<Variable>& sums, Value row, Value column) {
    builder_.loop(code_.index(0), product_.k, tiling_.run, [&](Value k) {
      std::vector<std::vector<Value>> left(tiling_.rows);
      for (int j = 0; j < tiling_.rows; ++j) left[j] = nibbles_->read_plain(minimum(row + j, m_ - 1), k);
      for (int i = 0; i < tiling_.columns; ++i) {
        const NibbleLanes::Run right = nibbles_->read_codes(minimum(column + i, n_ - 1), k);
        for (int j = 0; j < tiling_.rows; ++j) {
          const Variable& sum = sums[j * tiling_.columns + i];
          sum.set(NibbleLanes::add_products(sum.get(), left[j], right));
        }
      }
    });
  }

  void sum_runs(const std::vector<Variable>& sums, Value row, Value column) {
    const std::int64_t runs = product_.k / tiling_.run;
    const auto fetch = [&](Value run) {
      LoadTape tape;
      read(right_, column, tiling_.columns, n_, minimum(run, runs - 1) * tiling_.run, &tape);
      return tape.loads();
    };
    std::vector<Variable> ahead;
    if (tiling_.fetches_ahead) {
      for (const Value loaded : fetch(cast(builder_.thread_id() % tiling_.team.size, n_.dtype())))
        ahead.emplace_back(loaded);
    }
    team_.for_each(code_.index(0), code_.index(runs), 1, [&](const Span& span) {
      const Value k = span.index * tiling_.run;
      std::vector<Value> loads = ahead.empty() ? std::vector<Value>() : fetch(span.index + tiling_.team.size);
      for (std::size_t i = 0; i < ahead.size(); ++i) {
        const Value next = std::exchange(loads[i], ahead[i].get());
        ahead[i].set(next);
      }
      LoadTape tape(std::move(loads));
      const std::vector<PackedRun> right = read(right_, column, tiling_.columns, n_, k, &tape);
      const std::vector<PackedRun> left = read(left_, row, tiling_.rows, m_, k);
      for (int i = 0; i < tiling_.columns; ++i) {
        for (int j = 0; j < tiling_.rows; ++j) {
          const Variable& sum = sums[j * tiling_.columns + i];
          const Value before = sum.get();
          sum.set(span.mask(add_products(before, left[j], right[i]), before));
        }
      }
    });
  }

  /// The simplifier merges the decoding that several sums share.
  Value add_products(Value sum, const PackedRun& left, const PackedRun& right) const {
    const int lanes = tiling_.lanes;
    // A CPU needs about eight independent sums to hide their latency, where a run is long enough to repay
    // adding them up.
    std::vector<Value> chains(team_.is_gpu() ? 1
                                             : std::max(std::min(tiling_.run / lanes / 4, 8 / count()), 1));
    chains[0] = sum;
    std::size_t terms = 0;
    const auto add = [](Value& total, Value x, Value y) { total = total ? fma(x, y, total) : x * y; };
    for (int first = 0; first < tiling_.run; first += right.part_columns) {
      const PackedRun::Part& part = right.part_at(first);
      const bool scales_sum = part.scale && !part.minimum && right.part_columns > tiling_.rows * lanes;
      Value partial;
      for (int at = first; at < first + right.part_columns; at += lanes) {
        const Value x = left.values(at, lanes);
        const Value y = scales_sum ? right.codes(at, lanes) : right.values(at, lanes);
        add(scales_sum || product_.sums_integers ? partial : chains[terms++ % chains.size()], x, y);
      }
      if (product_.sums_integers) chains[0] = chains[0] + cast(partial, int32);
      if (scales_sum) add(chains[terms++ % chains.size()], partial, part.scale);
    }
    sum = chains[0];
    for (std::size_t i = 1; i < std::min(terms, chains.size()); ++i) sum = sum + chains[i];
    return sum;
  }

  /// The team's threads share out the results, so that the fused steps are compiled once.
  void finish(Value first_row, Value first_column, Value totals) {
    team_.for_each(code_.index(0), code_.index(count()), 1, [&](const Span& span) {
      Value total = extract(totals, 0);
      for (int i = 1; i < count(); ++i) total = select(span.index == i, extract(totals, i), total);
      const Value row = first_row + span.index / tiling_.columns;
      const Value column = first_column + span.index % tiling_.columns;
      team_.commit(span, [this, row, column, total] {
        const Value is_real_row = row < m_;
        builder_.when(is_real_row & (column < n_),
                      [&] { finish_run(code_, code_.index(0), row, column, total); });
      });
    });
  }

  const PackedProduct& product_;
  MatvecTiling tiling_;
  Builder builder_;
  FusedCode code_;
  lang::Team team_;
  PackedReader left_;
  PackedReader right_;
  std::optional<NibbleLanes> nibbles_;
  Value m_;
  Value n_;
};

class PackedMatvec final : public Variant {
 public:
  explicit PackedMatvec(const MatvecTiling& tiling) : tiling_(tiling) {}

  std::string name() const override {
    return text("matvec {}x{} run {} team {}{}", tiling_.rows, tiling_.columns, tiling_.run,
                tiling_.team.size,
                tiling_.fetches_ahead       ? " ahead"
                : tiling_.uses_nibble_lanes ? " nibbles"
                                            : "");
  }
  void build(const Problem& problem, runtime::Backend& backend) override {
    kernel_ = &compile(backend, MatvecTracer(problem, tiling_, backend.capabilities().subgroup_size).trace());
    if (!tiling_.uses_nibble_lanes) return;
    rearrangement_ = &static_cast<const runtime::HostExecutable&>(
        compile(backend, NibbleLanes::trace_rearrangement(problem, tiling_.lanes)));
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    constexpr std::int64_t cpu_group_steps = 64 << 10;
    const PackedProduct& product = product_of(problem);
    const std::int64_t tasks =
        power_of_two_above(product.m) / tiling_.rows * ceil_div(product.n, tiling_.columns);
    const std::int64_t per_group =
        tiling_.team.threads() > 1 ? tiling_.team.teams
                                   : ceil_div(cpu_group_steps, product.k * tiling_.rows * tiling_.columns);
    launcher.begin(problem);
    if (rearrangement_ != nullptr) {
      const std::int64_t floats = product.m * NibbleLanes::rearranged_size(product.k);
      const runtime::Binding rows = {scratch(Scratch::partials, floats), 0, floats * size_of(float32)};
      rearrangement_->run(std::array{problem.bindings[0], rows}, {}, 0, product.m);
      launcher.add(rows);
    }
    launcher.add({tasks, per_group});
    launcher.launch(*kernel_, ceil_div(tasks, per_group));
  }

 private:
  MatvecTiling tiling_;
  const runtime::Executable* kernel_ = nullptr;
  const runtime::HostExecutable* rearrangement_ = nullptr;
};

int longest_run(const PackedProduct& product, int limit) {
  return product.left.layout.longest_run(product.right.layout.longest_run(limit));
}

std::vector<MatvecTiling> cpu_tilings(const PackedProduct& product, const Capabilities& capabilities,
                                      int rows) {
  const PackedLayout& right = product.right.layout;
  // A whole block of GGUF's shares the decoding of its scales.
  const int run = longest_run(product, right.is_gguf() ? 256 : 64);
  const int lanes = std::min({run, capabilities.vector_lanes, PackedReader::most_lanes});
  const int columns = std::min(run > 64 ? 2 : 4, std::max(lanes, 8) / rows);
  std::vector<MatvecTiling> tilings = {{{}, rows, columns, run, lanes}, {{}, rows, columns / 2, run, lanes}};
  if (const int words = NibbleLanes::lanes_for(product, capabilities); words > 0) {
    const auto nibbles = [&](int width) {
      return MatvecTiling{{}, rows, width, NibbleLanes::word_codes * words, words, false, true};
    };
    tilings = {nibbles(rows > 2 ? 2 : 4), nibbles(rows > 2 ? 1 : 2), tilings[0]};
  }
  return tilings;
}

std::vector<MatvecTiling> gpu_tilings(const PackedProduct& product, const Capabilities& capabilities,
                                      int rows) {
  constexpr int group_threads = 128;
  // 16 bytes of codes for each thread and row, except where a block's scales would then be read twice.
  const FormatInfo& format = info(*product.right.layout.format);
  const int run = longest_run(product, format.block_codes == 1 ? 16 : 32);
  const auto widest_team =
      static_cast<int>(std::min<std::int64_t>(group_threads, power_of_two_above(product.k / run)));
  const auto tiling = [&](int team, int columns, bool fetches_ahead) {
    team = std::min(team, widest_team);
    // Blocks that are only aligned to 2 bytes take a register for each.
    const int most_ahead = format.block_bytes % 4 == 2 ? 2 : 4;
    columns = std::min({columns, 16 / rows, fetches_ahead ? most_ahead : columns});
    return MatvecTiling{{.size = team, .teams = group_threads / team}, rows, columns, run, 1, fetches_ahead};
  };
  // Each further row costs a software GPU more in compiling than it saves.
  if (capabilities.software) return {tiling(32, 2, false)};
  // A small product needs wide teams to have enough loads in flight.
  const bool is_small = power_of_two_above(product.n) < 64 * capabilities.compute_units;
  return {tiling(is_small ? 128 : 32, 4, false),
          tiling(32, 4, false),
          tiling(128, 4, false),
          tiling(64, 8, false),
          tiling(32, 4, true),
          tiling(64, 4, true),
          tiling(32, 2, true)};
}

}  // namespace

Variants packed_matvec_variants(const PackedProduct& product, const Capabilities& capabilities) {
  const auto rows = static_cast<int>(std::min<std::int64_t>(power_of_two_above(product.m), 4));
  Variants variants;
  for (const MatvecTiling& tiling : capabilities.is_gpu() ? gpu_tilings(product, capabilities, rows)
                                                          : cpu_tilings(product, capabilities, rows)) {
    auto variant = std::make_unique<PackedMatvec>(tiling);
    const auto is_same = [&](const auto& other) { return other->name() == variant->name(); };
    if (std::none_of(variants.begin(), variants.end(), is_same)) variants.push_back(std::move(variant));
  }
  return variants;
}

}  // namespace raddle::kernels
