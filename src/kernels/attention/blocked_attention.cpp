#include "kernels/attention/blocked_attention.h"

#include <bit>

#include "core/numbers.h"
#include "kernels/attention/attention_routine.h"
#include "kernels/attention/host_attention.h"
#include "kernels/epilogue.h"

namespace raddle::kernels {
namespace {

/// Applies the program to `HostScores`. Vectors run along their lines.
ir::Kernel trace_rescoring(const Problem& problem, int lanes, bool is_transposed) {
  Builder builder("rescore");
  FusedCode code(builder, problem);
  const ScoreCode program(code, program_of(problem));
  lang::Team team(builder, 1, {}, problem.index_dtype);
  const Array scores = code.next_array(float32);
  const Array heads = code.next_array(int32);
  const Array queries = code.next_array(int32);
  const Array keys = code.next_array(int32);
  const Value stride = code.next_argument();
  const Value batch = code.next_argument();
  const Value rows = code.next_argument();
  const Value key_count = code.next_argument();
  const Value shift = code.next_argument(int32);
  const Variable is_bad(splat(builder.constant(false, bool_), lanes));

  const auto read = [](Array array, const Span& span) {
    return array.load(span.index, span.lanes, span.count);
  };
  const auto for_rows = [&](const Span& span) {
    const Value query = read(queries, span);
    return program.for_queries(batch, read(heads, span), query, query + shift);
  };
  const auto rescore = [&](const ScoreCode::Known& known, Value key, Value line, const Span& span) {
    const Value at = line * stride + span.index;
    const Value score = span.mask(scores.load(at, lanes, span.count), lowest_of(float32));
    const Value changed = program.apply(known, key, score, is_bad);
    scores.store(at, select(score == lowest_of(float32), score, changed), span.count);
  };
  if (is_transposed) {
    team.for_each(code.index(0), rows, lanes, [&](const Span& span) {
      const ScoreCode::Known known = for_rows(span);
      builder.loop(0, key_count, 1, [&](Value key) { rescore(known, keys.load(key), key, span); });
    });
  } else {
    builder.loop(0, rows, 1, [&](Value row) {
      const ScoreCode::Known known = for_rows({.index = row});
      team.for_each(code.index(0), key_count, lanes,
                    [&](const Span& span) { rescore(known, read(keys, span), row, span); });
    });
  }
  report_bad_indices(code, program_of(problem), is_bad);
  return builder.take();
}

class BlockedAttention final : public Variant {
 public:
  std::string name() const override { return "blocked"; }

  void build(const Problem& problem, runtime::Backend& backend) override {
    epilogue_.build(problem, backend);
    if (program_of(problem).empty()) return;
    // A whole panel at once gives the processor several chains of steps to overlap.
    const int lanes = static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(register_block().columns)));
    for (const bool is_transposed : {false, true}) {
      rescorers_[is_transposed ? 1 : 0] = &static_cast<const runtime::HostExecutable&>(
          compile(backend, trace_rescoring(problem, lanes, is_transposed)));
    }
  }

  void launch(const Problem& problem, Launcher& launcher) const override {
    const AttentionGeometry& geometry = attention_of(problem);
    const auto at = [&](int binding) -> void* {
      return binding < 0 ? nullptr : problem.bindings[binding].address();
    };
    HostAttentionOperands operands{at(0),
                                   at(1),
                                   at(2),
                                   at(geometry.operands.mask),
                                   static_cast<const std::int32_t*>(at(geometry.operands.sequences)),
                                   static_cast<const std::int32_t*>(at(geometry.operands.lists)),
                                   static_cast<const float*>(at(geometry.operands.sinks)),
                                   static_cast<float*>(at(geometry.operands.log_sum_exp))};
    const auto rescore_tile = [&](const HostScores& tile) { rescore(problem, launcher, tile); };
    if (rescorers_[0] != nullptr) operands.rescore.emplace(rescore_tile);
    epilogue_.run(problem, launcher,
                  [&](const HostOutput& output) { host_attention(geometry, operands, output); });
  }

 private:
  /// `launcher` holds the problem's own arguments.
  void rescore(const Problem& problem, const Launcher& launcher, const HostScores& tile) const {
    // Each thread needs arguments of its own, and keeps the memory for them.
    thread_local std::vector<runtime::Binding> bindings;
    thread_local std::vector<std::uint64_t> scalars;
    bindings.assign(launcher.bindings().begin(), launcher.bindings().end());
    const auto bind = [](const void* words, std::int64_t count) {
      bindings.push_back({const_cast<void*>(words), 0, count * size_of(int32)});
    };
    bind(tile.scores.data, (tile.is_transposed ? tile.keys : tile.rows) * tile.scores.stride);
    bind(tile.heads, tile.rows);
    bind(tile.queries, tile.rows);
    bind(tile.key_indices, tile.keys);
    const std::vector<std::int64_t>& own = program_of(problem).scalars;
    scalars.assign(launcher.scalars().begin(), launcher.scalars().end());
    scalars.insert(scalars.end(), own.begin(), own.end());
    for (const std::int64_t value : {tile.scores.stride, tile.batch, tile.rows, tile.keys, tile.shift})
      scalars.push_back(value);
    rescorers_[tile.is_transposed ? 1 : 0]->run(bindings, scalars, 0, 1);
  }

  HostEpilogue epilogue_;
  std::array<const runtime::HostExecutable*, 2> rescorers_ = {};
};

}  // namespace

std::unique_ptr<Variant> blocked_attention() { return std::make_unique<BlockedAttention>(); }

}  // namespace raddle::kernels
