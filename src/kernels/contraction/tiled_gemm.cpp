#include <algorithm>

#include "core/numbers.h"
#include "kernels/contraction/contraction_kernels.h"
#include "kernels/epilogue.h"
#include "lang/gpu.h"

namespace raddle::kernels {
namespace {

/// A thread's rows and columns come in runs of four, which it reads from shared memory at once.
constexpr int run = 4;
constexpr int padding = 4;

/// Two buffers of `[depth][extent]`: one is multiplied while the next block travels through registers to the
/// other.
class Panel {
 public:
  Panel(const OperandCode& operand, Value origin, Value first, Value k, int extent, int depth)
      : operand_(operand),
        shared_(k.builder().shared(accumulator_of(operand.array.dtype()), 2 * depth * (extent + padding), 1)),
        origin_(origin),
        first_(first),
        k_(k),
        extent_(extent),
        depth_(depth),
        lanes_(operand.aligned ? std::min(run, 16 / size_of(operand.array.dtype())) : 1) {}

  std::vector<Value> fetch(Value first_k) const {
    std::vector<Value> pieces;
    for_each_piece([&](Value outer, Value depth) {
      outer = first_ + cast(outer, k_.dtype());
      depth = first_k + cast(depth, k_.dtype());
      const Value real = (outer < operand_.outer_extent) & (depth < k_);
      const Value index =
          select(real, origin_ + outer * operand_.outer_stride + depth * operand_.k_stride, 0);
      pieces.push_back(select(real, cast(operand_.array.load(index, lanes_), shared_.dtype()), 0));
    });
    return pieces;
  }

  void put(Value buffer, const std::vector<Value>& pieces) const {
    auto piece = pieces.begin();
    for_each_piece([&](Value outer, Value depth) {
      const Value values = *piece++;
      if (!operand_.along_k) return shared_.store(position(buffer, depth, outer), values);
      for (int i = 0; i < lanes_; ++i) shared_.store(position(buffer, depth + i, outer), extract(values, i));
    });
  }

  Value read(Value buffer, int depth, Value outer) const {
    return shared_.load(position(buffer, depth, outer), run);
  }

 private:
  Value position(Value buffer, lang::Term depth, Value outer) const {
    return (buffer * depth_ + depth) * (extent_ + padding) + outer;
  }

  void for_each_piece(FunctionRef<void(Value outer, Value depth)> body) const {
    Builder& builder = k_.builder();
    const int threads = builder.kernel().threads;
    const int per_line = (operand_.along_k ? depth_ : extent_) / lanes_;
    const Value thread = builder.thread_id();
    for (int first = 0; first < extent_ * depth_ / lanes_; first += threads) {
      const Value line = thread / per_line + first / per_line;
      const Value element = thread % per_line * lanes_;
      operand_.along_k ? body(line, element) : body(element, line);
    }
  }

  OperandCode operand_;
  Array shared_;
  Value origin_;
  Value first_;
  Value k_;
  int extent_;
  int depth_;
  int lanes_;
};

}  // namespace

std::int64_t tiled_gemm_shared_bytes(DType dtype, const GemmTiling& tiling) {
  const DType wide = accumulator_of(dtype);
  return std::max<std::int64_t>(
      2 * tiling.depth * (tiling.rows + tiling.columns + 2 * padding) * size_of(wide),
      SharedResult::bytes(wide, tiling.row_parts * run, tiling.columns));
}

ir::Kernel trace_tiled_gemm(const Problem& problem, const GemmTiling& tiling) {
  Builder builder("tiled_gemm", tiling.row_parts * tiling.column_parts);
  builder.kernel().resident_groups = 2;
  FusedCode code(builder, problem);
  const ContractionCode in(code);
  const DType wide = accumulator_of(problem.contraction.dtype);
  const ContractionCode::Tile tile = in.locate_tile(tiling.rows, tiling.columns);
  const Panel a(in.a, in.batch_offset(in.a, tile.batch), tile.row, in.k, tiling.rows, tiling.depth);
  const Panel b(in.b, in.batch_offset(in.b, tile.batch), tile.column, in.k, tiling.columns, tiling.depth);

  const int row_runs = tiling.rows / tiling.row_parts / run;
  const int column_runs = tiling.columns / tiling.column_parts / run;
  const Value thread = builder.thread_id();
  const auto row_of = [&](int i) { return thread / tiling.column_parts * run + i * tiling.row_parts * run; };
  const auto column_of = [&](int j) {
    return thread % tiling.column_parts * run + j * tiling.column_parts * run;
  };
  std::vector<Variable> sums(row_runs * run * column_runs);
  for (Variable& sum : sums) sum = Variable(splat(builder.constant(0, wide), run));

  const auto multiply = [&](Value buffer, int depth) {
    std::vector<Value> right(column_runs);
    for (int j = 0; j < column_runs; ++j) right[j] = b.read(buffer, depth, column_of(j));
    for (int i = 0; i < row_runs; ++i) {
      const Value left = a.read(buffer, depth, row_of(i));
      for (int at = 0; at < run * column_runs; ++at) {
        const Variable& sum = sums[i * run * column_runs + at];
        const Value x = extract(left, at / column_runs);
        const Value y = right[at % column_runs];
        sum.set(is_floating(wide) ? fma(x, y, sum.get()) : x * y + sum.get());
      }
    }
  };

  a.put(builder.constant(0, int32), a.fetch(code.index(0)));
  b.put(builder.constant(0, int32), b.fetch(code.index(0)));
  lang::barrier(builder);
  builder.loop(0, in.k, tiling.depth, [&](Value k) {
    const Value buffer = cast(k / tiling.depth, int32) & 1;
    const std::vector<Value> next_a = a.fetch(k + tiling.depth);
    const std::vector<Value> next_b = b.fetch(k + tiling.depth);
    for (int depth = 0; depth < tiling.depth; ++depth) multiply(buffer, depth);
    a.put(buffer ^ 1, next_a);
    b.put(buffer ^ 1, next_b);
    lang::barrier(builder);
  });

  write_in_bands(
      code, in, tile, wide, tiling, tiling.row_parts * run, [&](int band, const SharedResult& result) {
        for (int at = 0; at < run * column_runs; ++at) {
          result.array().store((row_of(0) + at / column_runs) * result.stride() + column_of(at % column_runs),
                               sums[band * run * column_runs + at].get());
        }
      });
  return builder.take();
}

}  // namespace raddle::kernels
