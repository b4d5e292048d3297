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

/// Shares out a head's vector among a team, and keeps a thread's share of one. That is in registers, unless
/// code unrolled so far would take a GPU's compiler minutes.
class HeadVector {
 public:
  HeadVector(lang::Team& team, int team_size, int lanes, Value size, std::int64_t known_size)
      : team_(team),
        team_size_(team_size),
        lanes_(lanes),
        size_(size),
        items_(static_cast<int>(ceil_div(known_size, team_size * lanes))),
        is_looped_(team.is_gpu() && items_ > (known_size > 256 ? 2 : 4) * unroll) {}

  void for_each(FunctionRef<void(const Span&)> body) {
    const Value zero = team_.builder().constant(0, size_.dtype());
    if (!is_looped_) return team_.for_each_unrolled(zero, size_, lanes_, items_, body);
    team_.builder().loop(zero, items_, unroll, [&](Value item) {
      first_item_ = minimum(item, round_up(items_, unroll) - unroll);
      team_.for_each_unrolled(first_item_ * team_size_, size_, lanes_, unroll, body);
    });
  }

  /// Sets the first values.
  void start(DType dtype, FunctionRef<Value(const Span&)> value) {
    if (is_looped_) array_ = team_.builder().local(dtype, round_up(items_, unroll));
    for_each([&](const Span& span) {
      if (is_looped_) return set(span, value(span));
      cells_.emplace_back(value(span));
    });
  }
  Value get(const Span& span) const {
    return is_looped_ ? array_.load(first_item_ + span.item) : cells_[span.item].get();
  }
  void set(const Span& span, Value value) const {
    is_looped_ ? array_.store(first_item_ + span.item, value) : cells_[span.item].set(value);
  }

 private:
  static constexpr int unroll = 16;

  lang::Team& team_;
  int team_size_;
  int lanes_;
  Value size_;
  int items_;
  bool is_looped_;
  Value first_item_;
  Array array_;
  std::vector<Variable> cells_;
};

}  // namespace

ir::Kernel trace_portable_attention(const Problem& problem, lang::TeamShape shape, int subgroup_size,
                                    bool splits_keys) {
  const AttentionGeometry& geometry = attention_of(problem);
  const DType wide = accumulator_of(geometry.dtype);
  Builder builder("portable_attention", shape.threads());
  FusedCode code(builder, problem);
  const AttentionCode in(code, splits_keys, false);
  lang::Team team(builder, subgroup_size, shape, problem.index_dtype);
  const auto tasks = code.next_arguments<2>();
  const int lanes = team.is_gpu() ? 1 : problem.lanes;
  // Keys go a few at a time, so that their loads and reductions overlap.
  constexpr int keys_at_once = 4;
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
    const Value zero = builder.constant(0, wide);
    HeadVector q(team, shape.size, lanes, code.index(geometry.key_size), geometry.key_size);
    HeadVector sums(team, shape.size, lanes, code.index(geometry.value_size), geometry.value_size);
    q.start(wide, [&](const Span& span) { return read(in.q.array, q_start, span); });
    sums.start(wide, [&](const Span&) { return splat(zero, lanes); });
    const Variable highest(in.first_peak(query.head, part));
    const Variable weight(select(highest.get() == lowest_of(wide), zero, 1));
    const Variable is_bad(builder.constant(false, bool_));
    const ScoreCode::Known known =
        in.scores.for_queries(sequence.batch, query.head, query.index, sequence.position_of(query.index));

    const Value list = in.list_of(sequence, query.head, query.index);
    const AttentionCode::Range turns = in.turns(sequence, list, query.index, query.index, part, 16);
    builder.loop(turns.first, turns.stop, keys_at_once, [&](Value first_turn) {
      struct Key {
        Value index;
        Value is_shown;
        Value k_start;
        Value v_start;
        Variable dot;
        Value score;
        Value share;
      };
      std::array<Key, keys_at_once> keys;
      for (int i = 0; Key & key : keys) {
        const Value turn = first_turn + i++;
        key.is_shown = turn < turns.stop;
        // Lavapipe runs one round more with every thread masked, and still makes the loads that they share.
        key.index = in.key_at(list, maximum(minimum(turn, turns.stop - 1), 0), turns.stop);
        if (list) {
          key.is_shown = key.is_shown & in.is_in_window(sequence, query.index, key.index);
          key.index = select(key.is_shown, key.index, 0);
        }
        key.k_start = in.locate_key(in.k, sequence, key_head, key.index);
        key.v_start = in.locate_key(in.v, sequence, key_head, key.index);
        key.dot = Variable(splat(zero, lanes));
      }
      q.for_each([&](const Span& span) {
        const Value own = q.get(span);
        for (const Key& key : keys)
          key.dot.set(key.dot.get() + span.mask(own * read(in.k.array, key.k_start, span), 0));
      });

      const Value before = highest.get();
      Value after = before;
      for (Key& key : keys) {
        const Value dot = team.reduce(Op::add, reduce_lanes(Op::add, key.dot.get()));
        Value score = in.rescored(select(key.is_shown, dot, lowest_of(wide)), known, key.index, is_bad);
        score = in.masked(score, sequence.batch, query.head, query.index, key.index);
        key.score = select(key.is_shown, score, lowest_of(wide));
        after = maximum(after, key.score);
      }
      highest.set(after);
      const Value rescale = in.decay(before, safe_maximum(after));
      weight.set(weight.get() * rescale);
      for (Key& key : keys) {
        key.share = in.weight_of(key.score, safe_maximum(after));
        weight.set(weight.get() + key.share);
      }
      sums.for_each([&](const Span& span) {
        Value sum = sums.get(span) * rescale;
        for (const Key& key : keys) {
          const Value value = read(in.v.array, key.v_start, span);
          // A list's stand-in for a key may never have been written.
          sum = fma(key.share, list ? select(key.is_shown, value, 0) : value, sum);
        }
        sums.set(span, sum);
      });
    });

    report_bad_indices(code, program_of(problem), is_bad);
    const Value total = weight.get();
    const Point point = in.locate_result(row);
    sums.for_each([&](const Span& span) {
      const Value mean = select(total == 0, 0, sums.get(span) / total);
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
  const AttentionCode in(code, true, false);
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
      const Value share = in.decay(read(part, value_size), shift) * read(part, value_size + 1);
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
