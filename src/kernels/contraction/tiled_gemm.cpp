#include <algorithm>

#include "core/numbers.h"
#include "kernels/contraction/gemm_kernels.h"
#include "kernels/contraction/semirings.h"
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
  using Fetched = std::vector<GemmOperand::State>;

  /// For the lines from `first` up to `stop`. `filler` stands for what is past `k`.
  Panel(std::unique_ptr<GemmOperand> operand, DType dtype, Value first, Value stop, Value k, int extent,
        int depth, Scalar filler)
      : operand_(std::move(operand)),
        shared_(k.builder().shared(accumulator_of(dtype), 2 * depth * (extent + padding), 1)),
        k_(k),
        filler_(filler),
        dtype_(dtype),
        extent_(extent),
        depth_(depth),
        lanes_(operand_->layout.has_runs ? std::min(run, 16 / size_of(dtype)) : 1) {
    const bool along_k = operand_->layout.along_k;
    const int threads = k.builder().kernel().threads;
    const int per_line = (along_k ? depth : extent) / lanes_;
    const Value thread = k.builder().thread_id();
    for (int at = 0; at < extent * depth / lanes_; at += threads) {
      const Value line = thread / per_line + at / per_line;
      const Value element = thread % per_line * lanes_;
      const Value outer = along_k ? line : element;
      // Lines past the edge only reach sums that are never written, so they may repeat the last.
      const Value clamped = minimum(first + cast(outer, k.dtype()), stop - (along_k ? 1 : lanes_));
      pieces_.push_back({outer, along_k ? element : line, operand_->locate(clamped)});
    }
  }

  Fetched fetch(Value first_k) const {
    Fetched fetched;
    fetched.reserve(pieces_.size());
    for (const Piece& piece : pieces_) {
      const Value k = first_k + cast(piece.depth, k_.dtype());
      fetched.push_back(operand_->fetch(piece.line, select(k < k_, k, 0), lanes_));
    }
    return fetched;
  }

  void put(Value buffer, Value first_k, const Fetched& fetched) const {
    for (std::size_t at = 0; at < pieces_.size(); ++at) {
      const Piece& piece = pieces_[at];
      const Value k = first_k + cast(piece.depth, k_.dtype());
      const Value decoded = cast(operand_->decode(piece.line, select(k < k_, k, 0), fetched[at]), dtype_);
      const Value values = select(k < k_, cast(decoded, shared_.dtype()), filler_);
      if (operand_->layout.along_k) {
        for (int i = 0; i < lanes_; ++i)
          shared_.store(position(buffer, piece.depth + i, piece.outer), extract(values, i));
      } else {
        shared_.store(position(buffer, piece.depth, piece.outer), values);
      }
    }
  }

  Value read(Value buffer, int depth, Value outer) const {
    return shared_.load(position(buffer, depth, outer), run);
  }

 private:
  Value position(Value buffer, lang::Term depth, Value outer) const {
    return (buffer * depth_ + depth) * (extent_ + padding) + outer;
  }

  /// A run that this thread moves in each block.
  struct Piece {
    Value outer;
    Value depth;
    GemmOperand::State line;
  };

  std::unique_ptr<GemmOperand> operand_;
  Array shared_;
  Value k_;
  Scalar filler_;
  DType dtype_;
  int extent_;
  int depth_;
  int lanes_;
  std::vector<Piece> pieces_;
};

void multiply_tile(const GemmCode& in, const GemmTile& tile, const GemmSizes& sizes,
                   const GemmTiling& tiling) {
  const DType dtype = sizes.dtype;
  Builder& builder = in.code.builder();
  const DType wide = accumulator_of(dtype);
  const Scalar zero = zero_in(sizes.semiring, wide);
  const Panel a(in.left(tile), dtype, tile.row, tile.row_stop, tile.k, tiling.rows, tiling.depth, zero);
  const Panel b(in.right(tile), dtype, tile.column, tile.column_stop, tile.k, tiling.columns, tiling.depth,
                0);

  const int row_runs = tiling.rows / tiling.row_parts / run;
  const int column_runs = tiling.columns / tiling.column_parts / run;
  const Value thread = builder.thread_id();
  const auto row_of = [&](int i) { return thread / tiling.column_parts * run + i * tiling.row_parts * run; };
  const auto column_of = [&](int j) {
    return thread % tiling.column_parts * run + j * tiling.column_parts * run;
  };
  std::vector<Variable> sums(row_runs * run * column_runs);
  for (Variable& sum : sums) sum = Variable(splat(builder.constant(zero, wide), run));

  const auto multiply = [&](Value buffer, int depth) {
    std::vector<Value> right(column_runs);
    for (int j = 0; j < column_runs; ++j) right[j] = b.read(buffer, depth, column_of(j));
    for (int i = 0; i < row_runs; ++i) {
      const Value left = a.read(buffer, depth, row_of(i));
      for (int at = 0; at < run * column_runs; ++at) {
        const Variable& sum = sums[i * run * column_runs + at];
        const Value x = extract(left, at / column_runs);
        const Value y = right[at % column_runs];
        sum.set(add_product(sizes.semiring, sum.get(), x, y));
      }
    }
  };

  const Value start = in.code.index(0);
  a.put(builder.constant(0, int32), start, a.fetch(start));
  b.put(builder.constant(0, int32), start, b.fetch(start));
  lang::barrier(builder);
  builder.loop(0, tile.k, tiling.depth, [&](Value k) {
    const Value buffer = cast(k / tiling.depth, int32) & 1;
    const Panel::Fetched next_a = a.fetch(k + tiling.depth);
    const Panel::Fetched next_b = b.fetch(k + tiling.depth);
    for (int depth = 0; depth < tiling.depth; ++depth) multiply(buffer, depth);
    a.put(buffer ^ 1, k + tiling.depth, next_a);
    b.put(buffer ^ 1, k + tiling.depth, next_b);
    lang::barrier(builder);
  });

  write_in_bands(in, tile, wide, tiling, tiling.row_parts * run, [&](int band, const SharedResult& result) {
    for (int at = 0; at < run * column_runs; ++at) {
      result.array().store((row_of(0) + at / column_runs) * result.stride() + column_of(at % column_runs),
                           sums[band * run * column_runs + at].get());
    }
  });
}

}  // namespace

std::int64_t tiled_gemm_shared_bytes(DType dtype, const GemmTiling& tiling) {
  const DType wide = accumulator_of(dtype);
  return std::max<std::int64_t>(
      2 * tiling.depth * (tiling.rows + tiling.columns + 2 * padding) * size_of(wide),
      SharedResult::bytes(wide, tiling.row_parts * run, tiling.columns));
}

ir::Kernel trace_tiled_gemm(const Problem& problem, const Gemm& gemm, const GemmTiling& tiling) {
  Builder builder("tiled_gemm", tiling.row_parts * tiling.column_parts);
  builder.kernel().resident_groups = 2;
  FusedCode code(builder, problem);
  const std::unique_ptr<GemmCode> in = gemm.trace(code);
  const GemmTile tile = in->locate_tile(builder.group_id(problem.index_dtype), tiling.rows, tiling.columns);
  when_active(tile, [&] { multiply_tile(*in, tile, gemm.sizes(problem), tiling); });
  return builder.take();
}

}  // namespace raddle::kernels
