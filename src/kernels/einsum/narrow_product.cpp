// A small tensor times a large one, as when a gate meets a state. It is bound by memory.

#include <algorithm>

#include "core/arithmetic.h"
#include "core/numbers.h"
#include "kernels/contraction/semirings.h"
#include "kernels/einsum/mode_code.h"
#include "kernels/einsum/mode_product.h"
#include "kernels/epilogue.h"
#include "lang/gpu.h"

namespace raddle::kernels {
namespace {

constexpr int threads = 128;

int even_part(std::int64_t extent, int limit) {
  return static_cast<int>(ceil_div(extent, ceil_div(extent, limit)));
}

class NarrowTracer {
 public:
  NarrowTracer(const Problem& problem, const NarrowShape& shape)
      : geometry_(routine_of<ModeProduct>(problem).geometry),
        shape_(shape),
        builder_("narrow_product", threads),
        code_(builder_, problem),
        in_(code_, geometry_, ModeClass(problem, geometry_)),
        wide_(accumulator_of(geometry_.dtype)),
        small_(builder_.shared(wide_, shape.depth * shape.rows)),
        steps_(builder_.shared(problem.index_dtype, shape.depth)),
        thread_(cast(builder_.thread_id(), problem.index_dtype)) {}

  ir::Kernel take() {
    locate_tile();
    sums_.resize(shape_.rows * shape_.columns);
    for (Variable& sum : sums_) sum = Variable(builder_.constant(zero_in(geometry_.semiring, wide_), wide_));
    builder_.loop(0, in_.k.size(), shape_.depth, [&](Value k) { multiply_block(k); });
    for (int column = 0; column < shape_.columns; ++column) {
      builder_.when(columns_[column] < in_.n.size(), [&] { finish_column(column); });
    }
    return builder_.take();
  }

 private:
  /// The tiles of one block of columns follow each other, so that it is read from memory once.
  void locate_tile() {
    const int width = threads * shape_.columns;
    const Value row_tiles = (in_.m.size() + (shape_.rows - 1)) / shape_.rows;
    const Value column_tiles = (in_.n.size() + (width - 1)) / width;
    const Value group = builder_.group_id(thread_.dtype());
    const Value block = group / row_tiles;
    row_ = (group - block * row_tiles) * shape_.rows;
    batch_ = block / column_tiles;
    const Value first = (block - batch_ * column_tiles) * width + thread_;
    for (int column = 0; column < shape_.columns; ++column) {
      columns_.push_back(first + column * threads);
      lines_.push_back(in_.line_offset(1, batch_, minimum(columns_.back(), in_.n.size() - 1)));
    }
  }

  Value read(int operand, Value index, Value k, Scalar filler) const {
    const Value element = cast(in_.as_factor(operand, operand_array(code_, operand).load(index)), wide_);
    return shape_.has_ragged_depth ? select(k < in_.k.size(), element, filler) : element;
  }

  Value step_offset(int operand, Value k) const {
    return in_.k.offset(operand, minimum(k, in_.k.size() - 1));
  }

  /// Each of the two barriers also guards the other's array against the next block.
  void multiply_block(Value first_k) {
    builder_.when(thread_ < shape_.depth, [&] { steps_.store(thread_, step_offset(1, first_k + thread_)); });
    lang::barrier(builder_);
    std::vector<Value> large;
    for (int step = 0; step < shape_.depth; ++step) {
      const Value offset = steps_.load(builder_.constant(step, int32));
      for (const Value line : lines_) large.push_back(read(1, line + offset, first_k + step, 0));
    }
    builder_.loop(thread_, shape_.depth * shape_.rows, threads, [&](Value at) {
      const Value k = first_k + at / shape_.rows;
      const Value line = in_.line_offset(0, batch_, minimum(row_ + at % shape_.rows, in_.m.size() - 1));
      small_.store(at, read(0, line + step_offset(0, k), k, zero_in(geometry_.semiring, wide_)));
    });
    lang::barrier(builder_);
    for (int at = 0; at < shape_.depth * shape_.rows; ++at) {
      const Value x = small_.load(builder_.constant(at, int32));
      for (int column = 0; column < shape_.columns; ++column) {
        const Variable& sum = sums_[at % shape_.rows * shape_.columns + column];
        sum.set(
            add_product(geometry_.semiring, sum.get(), x, large[at / shape_.rows * shape_.columns + column]));
      }
    }
  }

  void finish_column(int column) {
    // The column's place in each output is worked out once.
    const std::array<Axis, 3>& axes = code_.problem().axes;
    const Point top =
        code_.along(code_.along(code_.origin(), axes[0], batch_), axes[2], Span{.index = columns_[column]});
    for (int row = 0; row < shape_.rows; ++row) {
      builder_.when(row_ + row < in_.m.size(), [&] {
        code_.finish_anchor(top, axes[1], {.index = row_ + row}, sums_[row * shape_.columns + column].get());
      });
    }
  }

  const ModeGeometry& geometry_;
  NarrowShape shape_;
  Builder builder_;
  FusedCode code_;
  ModeCode in_;
  DType wide_;
  Array small_;  ///< `[depth, rows]` of `a`.
  Array steps_;  ///< Their offsets in `b`.
  Value thread_;
  Value batch_;
  Value row_;
  std::vector<Value> columns_;
  std::vector<Value> lines_;
  std::vector<Variable> sums_;
};

class NarrowProduct final : public Variant {
 public:
  explicit NarrowProduct(const NarrowShape& shape) : shape_(shape) {}

  std::string name() const override { return "narrow"; }
  void build(const Problem& problem, runtime::Backend& backend) override {
    kernel_ = &compile(backend, NarrowTracer(problem, shape_).take());
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    launcher.begin(problem);
    launcher.launch(*kernel_, routine_of<ModeProduct>(problem).prepare_launch(problem, launcher, shape_.rows,
                                                                              threads * shape_.columns));
  }

 private:
  NarrowShape shape_;
  const runtime::Executable* kernel_ = nullptr;
};

}  // namespace

NarrowShape::NarrowShape(const ModeGeometry& geometry)
    : rows(even_part(geometry.m.size(), 16)),
      depth(even_part(geometry.k.size(), size_of(geometry.dtype) < 16 ? 16 : 8)),
      has_ragged_depth(geometry.k.size() % depth != 0) {
  // As many as leave registers for several workgroups.
  constexpr int most_bytes = 256;
  const int fitting = most_bytes / ((rows + depth) * shared_size_of(geometry.dtype));
  columns =
      geometry.n.size() < 1 << 15 ? 1 : static_cast<int>(std::bit_floor(std::clamp<unsigned>(fitting, 1, 4)));
}

std::unique_ptr<Variant> narrow_product(const NarrowShape& shape) {
  return std::make_unique<NarrowProduct>(shape);
}

}  // namespace raddle::kernels
