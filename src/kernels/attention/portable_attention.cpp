#include <numbers>

#include "core/arithmetic.h"
#include "core/numbers.h"
#include "kernels/attention/attention_kernels.h"

namespace raddle::kernels {
namespace {

/// The maximum to subtract: a row whose scores are all hidden must not compute infinity minus infinity.
Value safe_maximum(Value maximum) { return select(maximum == lowest_of(maximum.dtype()), 0, maximum); }

Point locate_row(const FusedCode& code, Value row, Value queries) {
  const std::array<Axis, 3>& axes = code.problem().axes;
  return code.along(code.along(code.origin(), axes[0], row / queries), axes[1], row % queries);
}

}  // namespace

ir::Kernel trace_portable_attention(const Problem& problem, lang::TeamShape shape, int subgroup_size,
                                    bool splits_keys) {
  // Keys go a few at a time, so that their loads and reductions overlap.
  constexpr int keys_at_once = 4;
  const AttentionGeometry& geometry = attention_of(problem);
  const DType wide = accumulator_of(geometry.dtype);
  Builder builder("portable_attention", shape.threads());
  FusedCode code(builder, problem);
  const AttentionCode in(code, splits_keys);
  lang::Team team(builder, subgroup_size, shape, problem.index_dtype);
  const auto tasks = code.next_arguments<2>();
  const int lanes = team.is_gpu() ? 1 : problem.lanes;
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
    const Value query = row % in.queries;
    const Value head = row / in.queries % in.heads;
    const Value batch = row / in.queries / in.heads;
    const Value key_head = head / (geometry.heads / geometry.key_heads);
    std::vector<Value> q;
    across(geometry.key_size,
           [&](const Span& span) { q.push_back(read(in.q.array, in.q.at(batch, head, query), span)); });
    const Value zero = builder.constant(0, wide);
    std::vector<Variable> sums;
    across(geometry.value_size, [&](const Span&) { sums.emplace_back(splat(zero, lanes)); });
    const Variable highest(builder.constant(lowest_of(wide), wide));
    const Variable weight(zero);

    const Value first = part * in.part_length;
    const Value stop = minimum(first + in.part_length, in.visible_keys(query));
    builder.loop(first, stop, keys_at_once, [&](Value first_key) {
      std::array<Value, keys_at_once> scores;
      const auto key_of = [&](int i) { return minimum(first_key + i, stop - 1); };
      const Value before = highest.get();
      Value after = before;
      for (int i = 0; i < keys_at_once; ++i) {
        Value dot = zero;
        across(geometry.key_size, [&](const Span& span) {
          dot =
              dot + span.mask(q[span.item] * read(in.k.array, in.k.at(batch, key_head, key_of(i)), span), 0);
        });
        const Value score = team.reduce(Op::add, reduce_lanes(Op::add, dot)) * in.scale;
        scores[i] =
            select(first_key + i < stop, in.masked(score, batch, head, query, key_of(i)), lowest_of(wide));
        after = maximum(after, scores[i]);
      }
      highest.set(after);
      const Value rescale = exp2(before - safe_maximum(after));
      weight.set(weight.get() * rescale);
      for (const Variable& sum : sums) sum.set(sum.get() * rescale);
      for (int i = 0; i < keys_at_once; ++i) {
        const Value share = exp2(scores[i] - safe_maximum(after));
        weight.set(weight.get() + share);
        across(geometry.value_size, [&](const Span& span) {
          const Value value = read(in.v.array, in.v.at(batch, key_head, key_of(i)), span);
          sums[span.item].set(fma(share, value, sums[span.item].get()));
        });
      }
    });

    const Value total = weight.get();
    const Point point = locate_row(code, row, in.queries);
    across(geometry.value_size, [&](const Span& span) {
      const Value mean = select(total == 0, 0, sums[span.item].get() / total);
      team.commit(span, [&, span, mean] {
        if (!splits_keys) return code.finish_anchor(point, span, mean);
        in.workspace.store(in.workspace_row(row, part) + span.index, mean, span.count);
      });
    });
    if (!splits_keys) return;
    team.once([&] {
      in.workspace.store(in.workspace_row(row, part) + geometry.value_size,
                         highest.get() + log(total) * std::numbers::log2e);
    });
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
    const auto log_weight = [&](const Span& part) {
      return in.workspace.load(in.workspace_row(row, part.index) + value_size);
    };
    lang::Accumulator highest(team, Op::maximum, wide, 1, false);
    team.for_each(code.index(0), in.parts, 1, [&](const Span& part) { highest.add(part, log_weight(part)); });
    const Value shift = safe_maximum(highest.result());

    lang::Accumulator weight(team, Op::add, wide, 1, false);
    lang::Accumulator sum(team, Op::add, wide, lanes, false);
    team.for_each(code.index(0), in.parts, 1, [&](const Span& part) {
      const Value share = exp2(log_weight(part) - shift);
      weight.add(part, share);
      sum.add(part, share * in.workspace.load(in.workspace_row(row, part.index) + column, lanes));
    });
    const Value total = weight.result();
    const Value mean = select(total == 0, 0, sum.result() / total);
    team.once([&] {
      code.finish_anchor(locate_row(code, row, in.queries), {.index = column, .lanes = lanes}, mean);
    });
  });
  return builder.take();
}

}  // namespace raddle::kernels
