#include "core/arithmetic.h"
#include "core/numbers.h"
#include "kernels/attention/attention_kernels.h"

namespace raddle::kernels {
namespace {

/// The maximum to subtract: a row whose scores are all hidden must not compute infinity minus infinity.
Value safe_maximum(Value maximum) { return select(maximum == lowest_of(maximum.dtype()), 0, maximum); }

struct Query {
  AttentionCode::Sequence sequence;
  Value head;
  Value index;
};

Query locate_query(const AttentionCode& in, const AttentionGeometry& geometry, Value row) {
  if (!geometry.is_ragged)
    return {in.sequence(row / in.queries / in.heads), row / in.queries % in.heads, row % in.queries};
  const Value token = row / in.heads;
  const AttentionCode::Sequence sequence =
      in.sequence(in.find_sequence(token, [](Value, Value first_query) { return first_query; }));
  return {sequence, row % in.heads, token - sequence.first_query};
}

}  // namespace

ir::Kernel trace_portable_attention(const Problem& problem, lang::TeamShape shape, int subgroup_size,
                                    bool splits_keys) {
  const AttentionGeometry& geometry = attention_of(problem);
  const DType wide = accumulator_of(geometry.dtype);
  Builder builder("portable_attention", shape.threads());
  FusedCode code(builder, problem);
  const AttentionCode in(code, splits_keys);
  lang::Team team(builder, subgroup_size, shape, problem.index_dtype);
  const auto tasks = code.next_arguments<2>();
  const int lanes = team.is_gpu() ? 1 : problem.lanes;
  // Keys go a few at a time, so that their loads and reductions overlap, unless each is much work already.
  const int keys_at_once = geometry.key_size > std::int64_t{128} * shape.size * lanes ? 1 : 4;
  const auto across = [&](std::int64_t size, FunctionRef<void(const Span&)> body) {
    team.for_each_unrolled(code.index(0), code.index(size), lanes,
                           static_cast<int>(ceil_div(size, shape.size * lanes)), body);
  };
  const auto read = [&](Array array, Value row, const Span& span) {
    return cast(array.load(row + span.index, lanes, span.count), wide);
  };

  team.for_each_task(tasks[0], tasks[1], [&](Value task) {
    const Value row = task / in.parts;
    const Value part = task % in.parts;
    const Query query = locate_query(in, geometry, row);
    const AttentionCode::Sequence& sequence = query.sequence;
    const Value key_head = query.head / (geometry.heads / geometry.key_heads);
    const Value q_start = in.q.at(sequence.batch, query.head, sequence.first_query + query.index);
    std::vector<Value> q;
    across(geometry.key_size, [&](const Span& span) { q.push_back(read(in.q.array, q_start, span)); });
    const Value zero = builder.constant(0, wide);
    std::vector<Variable> sums;
    across(geometry.value_size, [&](const Span&) { sums.emplace_back(splat(zero, lanes)); });
    const bool has_sinks = geometry.operands.sinks >= 0;
    const Variable highest(has_sinks ? in.sink(query.head, part) : builder.constant(lowest_of(wide), wide));
    const Variable weight(select(highest.get() == lowest_of(wide), zero, 1));
    const Variable is_bad(builder.constant(false, bool_));
    const ScoreCode::Known known =
        in.scores.for_queries(sequence.batch, query.head, query.index, sequence.position_of(query.index));

    const Value list = in.list_of(sequence, query.head, query.index);
    const AttentionCode::Range turns = in.turns(sequence, list, query.index, query.index, part, 16);
    builder.loop(turns.first, turns.stop, keys_at_once, [&](Value first_turn) {
      std::vector<Value> scores(keys_at_once);
      std::vector<Value> keys(keys_at_once);
      const Value before = highest.get();
      Value after = before;
      for (int i = 0; i < keys_at_once; ++i) {
        Value is_shown = first_turn + i < turns.stop;
        // Lavapipe runs one round more with every thread masked, and still makes the loads that they share.
        keys[i] = in.key_at(list, maximum(minimum(first_turn + i, turns.stop - 1), 0), turns.stop);
        if (list) {
          is_shown = is_shown & in.is_in_window(sequence, query.index, keys[i]);
          keys[i] = select(is_shown, keys[i], 0);
        }
        const Value k_start = in.locate_key(in.k, sequence, key_head, keys[i]);
        Value dot = zero;
        across(geometry.key_size, [&](const Span& span) {
          dot = dot + span.mask(q[span.item] * read(in.k.array, k_start, span), 0);
        });
        Value score = select(is_shown, team.reduce(Op::add, reduce_lanes(Op::add, dot)), lowest_of(wide));
        score = in.rescored(score, known, keys[i], is_bad);
        if (!in.scales_first()) score = score * in.scale;
        scores[i] = select(is_shown, in.masked(score, sequence.batch, query.head, query.index, keys[i]),
                           lowest_of(wide));
        after = maximum(after, scores[i]);
      }
      highest.set(after);
      const Value rescale = exp2(before - safe_maximum(after));
      weight.set(weight.get() * rescale);
      for (const Variable& sum : sums) sum.set(sum.get() * rescale);
      for (int i = 0; i < keys_at_once; ++i) {
        const Value share = exp2(scores[i] - safe_maximum(after));
        weight.set(weight.get() + share);
        const Value v_start = in.locate_key(in.v, sequence, key_head, keys[i]);
        across(geometry.value_size, [&](const Span& span) {
          Value value = read(in.v.array, v_start, span);
          // A list's stand-in for a key may never have been written.
          if (list) value = select(scores[i] == lowest_of(wide), 0, value);
          sums[span.item].set(fma(share, value, sums[span.item].get()));
        });
      }
    });

    report_bad_indices(code, program_of(problem), is_bad);
    const Value total = weight.get();
    const Point point = in.locate_result(row);
    across(geometry.value_size, [&](const Span& span) {
      const Value mean = select(total == 0, 0, sums[span.item].get() / total);
      team.commit(span, [&, span, mean] {
        if (!splits_keys) return code.finish_anchor(point, span, mean);
        in.workspace.store(in.workspace_row(row, part) + span.index, mean, span.count);
      });
    });
    if (!splits_keys && geometry.operands.log_sum_exp < 0) return;
    team.once([&] { in.store_weight(row, part, highest.get(), total); });
  });
  return builder.take();
}

ir::Kernel trace_attention_merge(const Problem& problem, lang::TeamShape shape, int subgroup_size) {
  const std::int64_t value_size = attention_of(problem).value_size;
  const DType wide = accumulator_of(attention_of(problem).dtype);
  const int lanes = problem.lanes;
  Builder builder("attention_merge", shape.threads());
  FusedCode code(builder, problem);
  const AttentionCode in(code, true);
  lang::Team team(builder, subgroup_size, shape, problem.index_dtype);
  const auto tasks = code.next_arguments<2>();

  team.for_each_task(tasks[0], tasks[1], [&](Value task) {
    const Value row = task / (value_size / lanes);
    const Value column = task % (value_size / lanes) * lanes;
    const auto read = [&](const Span& part, ir::Term place, int count = 1) {
      return in.workspace.load(in.workspace_row(row, part.index) + place, count);
    };
    lang::Accumulator highest(team, Op::maximum, wide, 1, false);
    team.for_each(code.index(0), in.parts, 1,
                  [&](const Span& part) { highest.add(part, read(part, value_size)); });
    const Value shift = safe_maximum(highest.result());

    lang::Accumulator weight(team, Op::add, wide, 1, false);
    lang::Accumulator sum(team, Op::add, wide, lanes, false);
    team.for_each(code.index(0), in.parts, 1, [&](const Span& part) {
      const Value share = exp2(read(part, value_size) - shift) * read(part, value_size + 1);
      weight.add(part, share);
      sum.add(part, share * read(part, column, lanes));
    });
    const Value total = weight.result();
    const Value mean = select(total == 0, 0, sum.result() / total);
    team.once([&] {
      code.finish_anchor(in.locate_result(row), {.index = column, .lanes = lanes}, mean);
      if (attention_of(problem).operands.log_sum_exp < 0) return;
      builder.when(column == 0, [&] { in.store_log_sum_exp(row, shift, total); });
    });
  });
  return builder.take();
}

}  // namespace raddle::kernels
