#include "core/arithmetic.h"
#include "kernels/recurrent/delta_kernels.h"

namespace raddle::kernels {
namespace {

/// A chunk is as many times as leave its products with a vector of columns in registers. The state lies in
/// strips of one vector, each of which stays in the first-level cache between its reading and its update.
class VectorTracer {
 public:
  VectorTracer(const Problem& problem, const DeltaGeometry& geometry, const VectorTiling& tiling)
      : tiling_(tiling),
        builder_("gated_delta_vectors"),
        code_(builder_, problem),
        in_(code_, geometry),
        padded_(static_cast<int>(round_up(in_.key_size, tiling.key_lanes))),
        state_(builder_.local(in_.wide, std::int64_t{in_.key_size} * tiling.width)),
        vectors_(builder_.local(in_.wide, std::int64_t{2} * tiling.chunk * padded_)) {}

  ir::Kernel trace() {
    const std::int64_t slabs = ceil_div(in_.value_size, tiling_.width);
    const Value task = builder_.group_id(in_.length.dtype());
    head_ = in_.head(task / slabs);
    first_column_ = task % slabs * tiling_.width;
    for_each_state([&](Value slot, Value at, const Span& span) {
      state_.store(slot, in_.has_first_state()
                             ? in_.array(DeltaCode::first_state).load(at, span.lanes, span.count)
                             : zeros(span.lanes));
    });
    builder_.loop(0, in_.length, tiling_.chunk, [&](Value first) {
      pack(first);
      const std::vector<Time> times = prepare(first);
      for_each_strip([&](const Span& span) { advance(times, span); });
    });
    for_each_state([&](Value slot, Value at, const Span& span) {
      in_.array(DeltaCode::last_state).store(at, state_.load(slot, span.lanes), span.count);
    });
    return builder_.take();
  }

 private:
  /// The numbers of one time that all columns share.
  struct Time {
    Value index;
    Value key_factor;
    Value query_factor;
    Value rate;
    Value decay;                    ///< From the chunk's start.
    Value left;                     ///< To its end.
    std::vector<Value> with_key;    ///< Its key times each earlier key, decayed.
    std::vector<Value> with_query;  ///< The same for its query, and its own key too.
  };

  Value zeros(int lanes) { return splat(builder_.constant(0, in_.wide), lanes); }
  /// Where a time's packed key or query starts.
  int key(int time) const { return time * padded_; }
  int query(int time) const { return (tiling_.chunk + time) * padded_; }
  Value slot_of(const Span& span, Value row) const { return span.index * in_.key_size + row * tiling_.lanes; }
  void for_each_row(FunctionRef<void(Value)> body) { builder_.loop(0, code_.index(in_.key_size), 1, body); }

  void for_each_strip(FunctionRef<void(const Span&)> body) {
    const Value columns = minimum(in_.value_size - first_column_, tiling_.width);
    builder_.loop(0, columns, tiling_.lanes, [&](Value column) {
      const bool is_whole = in_.value_size % tiling_.lanes == 0;
      body({.index = column,
            .lanes = tiling_.lanes,
            .count = is_whole ? Value() : minimum(columns - column, tiling_.lanes)});
    });
  }

  void for_each_state(FunctionRef<void(Value slot, Value at, const Span&)> body) {
    for_each_row([&](Value row) {
      for_each_strip([&](const Span& span) {
        const Value slot = slot_of(span, row);
        body(slot, in_.state_at(head_, row, first_column_ + span.index), span);
      });
    });
  }

  /// In place, the times' rows may all compete for one set of the cache.
  void pack(Value first) {
    const int lanes = tiling_.key_lanes;
    builder_.loop(0, code_.index(tiling_.chunk), 1, [&](Value within) {
      const Value time = minimum(first + within, in_.length - 1);
      builder_.loop(0, code_.index(padded_), lanes, [&](Value at) {
        const Value count = padded_ == in_.key_size ? Value() : minimum(in_.key_size - at, lanes);
        for (const auto operand : {DeltaCode::k, DeltaCode::q}) {
          const Value values = in_.array(operand).load(in_.at(operand, head_, time) + at, lanes, count);
          const Value slot = within * padded_ + at + (operand == DeltaCode::k ? key(0) : query(0));
          vectors_.store(slot, cast(values, in_.wide));
        }
      });
    });
  }

  /// The packed vector at `left` times each of the first `count` keys, and then times itself.
  std::vector<Value> products(int left, int count) {
    const int lanes = tiling_.key_lanes;
    std::vector<Variable> sums(count + 1);
    for (Variable& sum : sums) sum = Variable(zeros(lanes));
    builder_.loop(0, code_.index(padded_), lanes, [&](Value at) {
      const Value values = vectors_.load(at + left, lanes);
      for (int j = 0; j < count + (in_.normalizes ? 1 : 0); ++j) {
        const Value other = j < count ? vectors_.load(at + key(j), lanes) : values;
        sums[j].set(fma(values, other, sums[j].get()));
      }
    });
    std::vector<Value> totals(sums.size());
    for (std::size_t j = 0; j < sums.size(); ++j) totals[j] = reduce_lanes(Op::add, sums[j].get());
    return totals;
  }

  std::vector<Time> prepare(Value first) {
    std::vector<Time> times(tiling_.chunk);
    for (int i = 0; i < tiling_.chunk; ++i) {
      Time& time = times[i];
      time.index = first + i;
      time.rate = in_.rate(in_.gate(DeltaCode::beta, head_, time.index), time.index);
      const Value decay = in_.decay(in_.gate(DeltaCode::g, head_, time.index), time.index);
      time.decay = i == 0 ? decay : times[i - 1].decay * decay;
      time.left = builder_.constant(1, in_.wide);
      time.with_key = products(key(i), i);
      time.with_query = products(query(i), i + 1);
      time.key_factor = in_.norm_factor([&] { return time.with_key.back(); });
      time.query_factor = in_.norm_factor([&] { return time.with_query.back(); }) * in_.scale;
      for (int j = 0; j < i; ++j) {
        times[j].left = times[j].left * decay;
        time.with_key[j] = time.with_key[j] * times[j].left;
        time.with_query[j] = time.with_query[j] * times[j].left;
      }
    }
    return times;
  }

  void advance(const std::vector<Time>& times, const Span& span) {
    const int chunk = tiling_.chunk;
    const Value column = first_column_ + span.index;
    // The keys' and then the queries' products with the state.
    std::vector<Variable> read(2 * times.size());
    for (Variable& sum : read) sum = Variable(zeros(span.lanes));
    for_each_row([&](Value row) {
      const Value state = state_.load(slot_of(span, row), span.lanes);
      for (int i = 0; i < 2 * chunk; ++i) {
        const Value factor = vectors_.load(row + key(i));
        read[i].set(fma(state, factor, read[i].get()));
      }
    });

    std::vector<Value> written(chunk);
    for (int i = 0; i < chunk; ++i) {
      const Time& time = times[i];
      const Value at = in_.at(DeltaCode::v, head_, minimum(time.index, in_.length - 1)) + column;
      const Value value = cast(in_.array(DeltaCode::v).load(at, span.lanes, span.count), in_.wide);
      Value known = read[i].get() * time.decay;
      for (int j = 0; j < i; ++j) known = fma(written[j], time.with_key[j], known);
      const Value error = value - known * time.key_factor;
      written[i] = error * (time.rate * time.key_factor);
      Value output = read[chunk + i].get() * time.decay;
      for (int j = 0; j <= i; ++j) output = fma(written[j], time.with_query[j], output);
      const Array result = result_array(code_);
      output = cast(output * time.query_factor, result.dtype());
      builder_.when(time.index < in_.length,
                    [&] { result.store(in_.output_at(head_, time.index) + column, output, span.count); });
    }

    for (int i = 0; i < chunk; ++i) written[i] = written[i] * times[i].left;
    for_each_row([&](Value row) {
      const Value slot = slot_of(span, row);
      Value state = state_.load(slot, span.lanes) * times.back().decay;
      for (int i = 0; i < chunk; ++i) state = fma(written[i], vectors_.load(row + key(i)), state);
      state_.store(slot, state);
    });
  }

  VectorTiling tiling_;
  Builder builder_;
  FusedCode code_;
  DeltaCode in_;
  int padded_;  ///< The keys' size in whole vectors.
  Array state_;
  Array vectors_;  ///< The chunk's keys, and then its queries.
  DeltaCode::Head head_;
  Value first_column_;
};

}  // namespace

ir::Kernel trace_delta_in_vectors(const Problem& problem, const DeltaGeometry& geometry,
                                  const VectorTiling& tiling) {
  return VectorTracer(problem, geometry, tiling).trace();
}

}  // namespace raddle::kernels
