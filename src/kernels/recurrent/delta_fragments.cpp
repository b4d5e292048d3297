#include <algorithm>

#include "kernels/recurrent/delta_kernels.h"
#include "lang/staged_tile.h"

namespace raddle::kernels {
namespace {

using ir::Role;
using lang::StagedTile;

constexpr int chunk = ir::tile_size;
/// Moves each row of the outputs to other banks.
constexpr int output_stride = chunk + 4;

/// A chunk's matrices take `v - n E k S` to `w`, and `w` to its share of the outputs.
enum Matrix : std::uint8_t { solution = 0, attention = chunk };
/// Its factors for each time: `-n E`, `m E`, the decay to its end, and `E`.
enum Factor : std::uint8_t { of_keys = 0, of_queries = chunk, to_end = 2 * chunk, from_start = 3 * chunk };

Value chunks_of(const DeltaCode& in) { return (in.length + (chunk - 1)) / chunk; }

/// Starts to copy `size` elements of each time's row, from `column` on.
void fill_times(const StagedTile& tile, const DeltaCode& in, DeltaCode::Operand operand,
                const DeltaCode::Head& head, lang::Term stage, Value first, Value column, int size) {
  const auto locate = [&](Value line) {
    const Value time = first + cast(line, first.dtype());
    return StagedTile::Line{in.at(operand, head, time) + column, time < in.length};
  };
  tile.fill(stage, locate, size);
}

/// A subgroup multiplies a chunk's keys and queries, and then each of 16 threads solves for a column.
class TriangleTracer {
 public:
  TriangleTracer(const Problem& problem, const DeltaGeometry& geometry, int subgroup_size)
      : subgroup_size_(subgroup_size),
        builder_("gated_delta_triangles", std::max(subgroup_size, chunk)),
        code_(builder_, problem),
        in_(code_, geometry),
        matrices_(code_.next_array(problem.operand_dtypes[0])),
        factors_(code_.next_array(float32)),
        fragments_(builder_, subgroup_size),
        products_(builder_.shared(float32, std::int64_t{3} * chunk * chunk)),
        times_(builder_.shared(float32, std::int64_t{4} * chunk)),
        thread_(builder_.thread_id()),
        task_(builder_.group_id(problem.index_dtype)) {}

  ir::Kernel trace() {
    const DeltaCode::Head head = in_.head(task_ / chunks_of(in_));
    const Value first = task_ % chunks_of(in_) * chunk;
    const Value time = first + cast(thread_ % chunk, first.dtype());
    const Value g = in_.gate(DeltaCode::g, head, time);
    const Value beta = in_.gate(DeltaCode::beta, head, time);
    multiply(head, first);
    builder_.when(thread_ < chunk, [&] {
      const Value key_factor = in_.norm_factor([&] { return product(keys_by_keys, thread_, thread_); });
      const Value query_factor =
          in_.norm_factor([&] { return product(queries_by_queries, thread_, thread_); });
      const std::array values = {in_.decay(g, time), in_.rate(beta, time) * key_factor, key_factor,
                                 query_factor * in_.scale};
      for (int field = 0; field < std::ssize(values); ++field)
        times_.store(thread_ + field * chunk, values[field]);
    });
    lang::barrier(builder_);
    builder_.when(thread_ < chunk, [&] { solve(); });
    return builder_.take();
  }

 private:
  enum Product : std::uint8_t { keys_by_keys, queries_by_keys, queries_by_queries };
  enum Field : std::uint8_t { decay, rate, key_scale, query_scale };

  Value product(Product which, Value row, lang::Term column) const {
    return products_.load((row + which * chunk) * chunk + column);
  }
  Value field(Field which, Value time) const { return times_.load(time + which * chunk); }

  void multiply(const DeltaCode::Head& head, Value first) {
    const StagedTile keys(in_.array(DeltaCode::k), chunk, in_.key_size, 1);
    const StagedTile queries(in_.array(DeltaCode::q), chunk, in_.key_size, 1);
    fill_times(keys, in_, DeltaCode::k, head, 0, first, code_.index(0), in_.key_size);
    fill_times(queries, in_, DeltaCode::q, head, 0, first, code_.index(0), in_.key_size);
    lang::copy_commit(builder_);
    lang::copy_wait(builder_, 0);
    lang::barrier(builder_);
    for (int which = keys_by_keys; which <= (in_.normalizes ? queries_by_queries : queries_by_keys);
         ++which) {
      Value sum = fragments_.filled(0);
      for (int depth = 0; depth < in_.key_size; depth += chunk) {
        const Value left =
            (which == keys_by_keys ? keys : queries).fragment(fragments_, Role::left, 0, 0, depth, false);
        const Value right = (which == queries_by_queries ? queries : keys)
                                .fragment(fragments_, Role::right, 0, 0, depth, true);
        sum = fragments_.multiply_add(left, right, sum);
      }
      const Value at = builder_.constant(which * chunk * chunk, int32);
      builder_.when(thread_ < subgroup_size_, [&] { fragments_.store(products_, at, chunk, sum); });
    }
    lang::barrier(builder_);
  }

  /// Decays multiply along any path between two times, so the triangle is solved without them.
  void solve() {
    const Value column = cast(thread_, task_.dtype());
    const auto store = [&](int line, Value value) {
      const Value at = task_ * FragmentTiling::matrix_elements + column + line * chunk;
      matrices_.store(at, cast(value, matrices_.dtype()));
    };
    std::array<Value, chunk> solved;
    Value between = builder_.constant(0, float32);
    Value before = builder_.constant(1, float32);
    for (int i = 0; i < chunk; ++i) {
      const Value row = builder_.constant(i, int32);
      const Value own_decay = field(decay, row);
      const Value is_diagonal = thread_ == i;
      between = select(is_diagonal, 1, between * own_decay);
      const Value is_reached = thread_ >= i;
      before = select(is_reached, before * own_decay, before);
      Value known = builder_.constant(0, float32);
      for (int j = 0; j < i; ++j) known = fma(product(keys_by_keys, row, j), solved[j], known);
      known = known * field(key_scale, row);
      const Value error = cast(is_diagonal, float32) - known;
      solved[i] = error * field(rate, row);
      store(solution + i, solved[i] * between);
      const Value weight = field(query_scale, row) * between;
      store(attention + i, product(queries_by_keys, row, thread_) * weight);
    }
    const std::array values = {-field(key_scale, thread_) * before, field(query_scale, thread_) * before,
                               between, before};
    const Value at = task_ * FragmentTiling::factor_elements + column;
    for (int i = 0; i < std::ssize(values); ++i) factors_.store(at + i * chunk, values[i]);
  }

  int subgroup_size_;
  Builder builder_;
  FusedCode code_;
  DeltaCode in_;
  Array matrices_;
  Array factors_;
  lang::Fragments fragments_;
  Array products_;
  Array times_;
  Value thread_;
  Value task_;
};

/// Everything is transposed, with a row for each column of the state. One product's result is then the next
/// one's left factor, and never leaves the registers.
class FragmentTracer {
 public:
  FragmentTracer(const Problem& problem, const DeltaGeometry& geometry, const FragmentTiling& tiling,
                 int subgroup_size)
      : tiling_(tiling),
        dtype_(problem.operand_dtypes[0]),
        builder_("gated_delta_fragments", tiling.subgroups * subgroup_size),
        code_(builder_, problem),
        in_(code_, geometry),
        fragments_(builder_, subgroup_size),
        queries_(in_.array(DeltaCode::q), chunk, in_.key_size, tiling.stages),
        keys_(in_.array(DeltaCode::k), chunk, in_.key_size, tiling.stages),
        values_(in_.array(DeltaCode::v), chunk, tiling.width(), tiling.stages),
        matrices_(code_.next_array(dtype_), 2 * chunk, chunk, tiling.stages),
        all_factors_(code_.next_array(float32)),
        factors_(builder_.shared(float32, std::int64_t{tiling.stages} * FragmentTiling::factor_elements)),
        outputs_(builder_.shared(float32, std::int64_t{2} * tiling.width() * output_stride)),
        thread_(builder_.thread_id()),
        own_column_(thread_ / subgroup_size * chunk),
        chunks_(chunks_of(in_)) {}

  ir::Kernel trace() {
    const std::int64_t slabs = in_.value_size / tiling_.width();
    const Value task = builder_.group_id(chunks_.dtype());
    head_ = in_.head(task / slabs);
    first_column_ = task % slabs * tiling_.width();
    for (int stage = 0; stage < tiling_.stages - 1; ++stage) fill(code_.index(stage));
    for (int depth = 0; depth < in_.key_size; depth += chunk)
      state_.emplace_back(in_.has_first_state() ? in_.array(DeltaCode::first_state).load(state_at(depth))
                                                : fragments_.filled(0));
    builder_.loop(0, chunks_, 1, [&](Value index) {
      lang::copy_wait(builder_, tiling_.stages - 2);
      lang::barrier(builder_);
      fill(index + (tiling_.stages - 1));
      write_outputs(index - 1);
      advance(index);
    });
    lang::copy_wait(builder_, 0);
    lang::barrier(builder_);
    write_outputs(chunks_ - 1);
    for (int depth = 0; depth < in_.key_size; depth += chunk) {
      const Value at = state_at(depth);
      in_.array(DeltaCode::last_state).store(at, state_[depth / chunk].get());
    }
    return builder_.take();
  }

 private:
  Value wide(Value narrow) const { return cast(narrow, chunks_.dtype()); }
  Value stage_of(Value index) const { return cast(index, int32) & (tiling_.stages - 1); }
  Value output_of(Value index, Value column) const {
    return ((cast(index, int32) & 1) * tiling_.width() + column) * output_stride;
  }
  Value state_at(int depth) const {
    const Value row = wide(fragments_.columns() + depth);
    return in_.state_at(head_, row, wide(fragments_.rows() + own_column_) + first_column_);
  }

  void fill(Value index) {
    const Value stage = stage_of(index);
    const Value first = index * chunk;
    const Value task = head_.row * chunks_ + index;
    const Value is_real = index < chunks_;
    fill_times(keys_, in_, DeltaCode::k, head_, stage, first, code_.index(0), in_.key_size);
    fill_times(queries_, in_, DeltaCode::q, head_, stage, first, code_.index(0), in_.key_size);
    fill_times(values_, in_, DeltaCode::v, head_, stage, first, first_column_, tiling_.width());
    matrices_.fill(
        stage,
        [&](Value line) {
          return StagedTile::Line{(task * (2 * chunk) + wide(line)) * chunk, is_real};
        },
        chunk);
    builder_.when(thread_ < FragmentTiling::factor_elements / 4, [&] {
      const Value piece = thread_ * 4;
      const Value source = task * FragmentTiling::factor_elements + wide(piece);
      lang::copy_async(factors_, stage * FragmentTiling::factor_elements + piece, all_factors_, source,
                       is_real);
    });
    lang::copy_commit(builder_);
  }

  void advance(Value index) {
    const Value stage = stage_of(index);
    const Value first_factor = stage * FragmentTiling::factor_elements;
    const auto scaled = [&](Value tile, Factor which) {
      return tile * factors_.load(fragments_.columns() + int{which} + first_factor);
    };
    const auto add_product = [&](Value left, const StagedTile& tile, int line, lang::Term column,
                                 bool transposed, Value sum) {
      return fragments_.multiply_add(
          left, tile.fragment(fragments_, Role::right, stage, line, column, transposed), sum);
    };
    const Value zero = fragments_.filled(0);

    // Everything else waits for the keys' product, so it is summed in two shorter chains.
    std::array<Value, 2> by_keys = {zero, zero};
    Value by_queries = zero;
    for (int depth = 0; depth < in_.key_size; depth += chunk) {
      const Value state = fragments_.as_left(state_[depth / chunk].get(), dtype_);
      Value& sum = by_keys[depth / chunk % 2];
      sum = add_product(state, keys_, 0, depth, true, sum);
      by_queries = add_product(state, queries_, 0, depth, true, by_queries);
    }
    const Value rows = fragments_.rows();
    const Value identity = fragments_.as_left(cast(rows == fragments_.columns(), float32), dtype_);
    const Value values = add_product(identity, values_, 0, own_column_, true, zero);
    const Value errors = values + scaled(by_keys[0] + by_keys[1], of_keys);
    const Value written = add_product(fragments_.as_left(errors, dtype_), matrices_, solution, 0, true, zero);

    const Value left = fragments_.as_left(scaled(written, to_end), dtype_);
    const Value decay = factors_.load(first_factor + (from_start + chunk - 1));
    for (int depth = 0; depth < in_.key_size; depth += chunk) {
      const Variable& state = state_[depth / chunk];
      state.set(add_product(left, keys_, 0, depth, false, state.get() * decay));
    }
    const Value earlier = scaled(by_queries, of_queries);
    const Value output =
        add_product(fragments_.as_left(written, dtype_), matrices_, attention, 0, true, earlier);
    fragments_.store(outputs_, output_of(index, own_column_), output_stride, output);
  }

  /// Each thread takes a run of one time's columns.
  void write_outputs(Value index) {
    constexpr int lanes = 8;
    const int threads = builder_.kernel().threads;
    const Value time = index * chunk + wide(thread_ % chunk);
    for (int first = 0; first < tiling_.width(); first += threads / chunk * lanes) {
      const Value column = thread_ / chunk * lanes + first;
      const Value is_real = (time >= 0) & (time < in_.length);
      builder_.when(is_real & (column < tiling_.width()), [&] {
        const Value slot = output_of(index, builder_.iota(int32, lanes) + column);
        const Value run = cast(outputs_.load(slot + thread_ % chunk), dtype_);
        const Value at = in_.output_at(head_, time) + first_column_;
        result_array(code_).store(at + wide(column), run);
      });
    }
  }

  FragmentTiling tiling_;
  DType dtype_;
  Builder builder_;
  FusedCode code_;
  DeltaCode in_;
  lang::Fragments fragments_;
  StagedTile queries_;
  StagedTile keys_;
  StagedTile values_;
  StagedTile matrices_;
  Array all_factors_;
  Array factors_;
  Array outputs_;  ///< Two chunks, since one is written while the last is read.
  Value thread_;
  Value own_column_;  ///< The subgroup's first, within the workgroup.
  Value chunks_;
  DeltaCode::Head head_;
  Value first_column_;
  std::vector<Variable> state_;
};

}  // namespace

std::int64_t FragmentTiling::shared_bytes(int key_size) const {
  return StagedTile::bytes(2 * chunk, key_size, stages) + StagedTile::bytes(chunk, width(), stages) +
         StagedTile::bytes(2 * chunk, chunk, stages) +
         std::int64_t{4} * (stages * factor_elements + 2 * width() * output_stride);
}

ir::Kernel trace_delta_triangles(const Problem& problem, const DeltaGeometry& geometry, int subgroup_size) {
  return TriangleTracer(problem, geometry, subgroup_size).trace();
}

ir::Kernel trace_delta_in_fragments(const Problem& problem, const DeltaGeometry& geometry,
                                    const FragmentTiling& tiling, int subgroup_size) {
  return FragmentTracer(problem, geometry, tiling, subgroup_size).trace();
}

}  // namespace raddle::kernels
