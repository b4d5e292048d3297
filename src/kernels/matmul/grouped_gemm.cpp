#include "kernels/matmul/grouped_gemm.h"

#include <array>
#include <limits>
#include <numeric>
#include <utility>

#include "kernels/epilogue.h"
#include "kernels/matmul/operand_lines.h"

namespace raddle::kernels {
namespace {

/// A product's arguments.
enum Field : std::uint8_t {
  first_tile,
  first_result,
  m_field,
  n_field,
  k_field,
  origins,                ///< Of a, and then of b.
  strides = origins + 2,  ///< From one line to the next.
  field_count = strides + 2
};

/// Its rows are short enough that no run of the epilogue crosses from one row of a product to the next.
Shape space_of(const std::vector<ContractionGeometry>& products) {
  std::int64_t width = 8;
  std::int64_t count = 0;
  for (const ContractionGeometry& product : products) {
    width = std::gcd(width, product.n);
    count += product.m * product.n;
  }
  return {1, count / width, width};
}

class GroupedGemm final : public GemmRoutine {
 public:
  explicit GroupedGemm(std::vector<ContractionGeometry> products)
      : GemmRoutine({.name = "grouped_gemm", .epilogue_space = space_of(products), .own_bindings = 0}),
        products_(std::move(products)) {}

  /// What all the left operands, or all the right ones, have in common.
  OperandLines common_lines(const Problem& problem, int operand) const {
    OperandLines lines(products_[0], operand, 0);
    for (std::size_t i = 0; i < products_.size(); ++i) {
      const std::int64_t offset = problem.bindings[2 * i + operand].offset;
      lines.layout.has_runs &= OperandLines(products_[i], operand, offset).layout.has_runs;
    }
    return lines;
  }

  void write_key(const Problem& problem, const runtime::Capabilities&, KeyWriter& key) const override {
    key.fields(common_lines(problem, 0).kind(), common_lines(problem, 1).kind());
    key.reach(std::numeric_limits<std::int64_t>::max());
  }

  /// Many small tiles, whatever the shapes are.
  GemmSizes sizes(const Problem&) const override { return {products_[0].dtype, 1024, 64, 64}; }

  std::int64_t prepare_launch(const Problem& problem, Launcher& launcher, int rows,
                              int columns) const override {
    const auto address = [&](std::size_t operand) {
      return reinterpret_cast<std::intptr_t>(problem.bindings[operand].address());
    };
    std::int64_t tiles = 0;
    std::int64_t results = 0;
    for (std::size_t i = 0; i < products_.size(); ++i) {
      const ContractionGeometry& product = products_[i];
      launcher.add({tiles, results, product.m, product.n, product.k});
      for (const int operand : {0, 1})
        launcher.add({(address(2 * i + operand) - address(operand)) / size_of(product.dtype)});
      for (const int operand : {0, 1}) launcher.add({OperandLines(product, operand, 0).stride});
      tiles += GemmSizes{.m = product.m, .n = product.n}.tiles(rows, columns);
      results += product.m * product.n;
    }
    for (std::size_t i = products_.size(); i < most_grouped_products; ++i)
      launcher.add(std::array<std::int64_t, field_count>{tiles});
    return tiles;
  }

  std::unique_ptr<GemmCode> trace(FusedCode& code) const override;

 private:
  std::vector<ContractionGeometry> products_;
};

class GroupedCode final : public GemmCode {
 public:
  explicit GroupedCode(FusedCode& fused) : GemmCode(fused) {
    for (Fields& product : products_) product = fused.next_arguments<field_count>();
  }

  GemmTile locate_tile(Value index, int rows, int columns) const override {
    chosen_ = products_[0];
    for (const Fields& product : std::span(products_).subspan(1)) {
      const Value is_reached = index >= product[first_tile];
      for (int field = 0; field < field_count; ++field)
        chosen_[field] = select(is_reached, product[field], chosen_[field]);
    }
    return regular_tile(index - chosen_[first_tile], chosen_[m_field], chosen_[n_field], chosen_[k_field],
                        rows, columns);
  }

  std::unique_ptr<GemmOperand> left(const GemmTile& /*tile*/) const override { return read(0); }
  std::unique_ptr<GemmOperand> right(const GemmTile& /*tile*/) const override { return read(1); }

  void finish(const GemmTile& /*tile*/, Value row, Value column, Value sums) const override {
    const Value place = chosen_[first_result] + row * chosen_[n_field] + column;
    const Value width = code.extent(code.problem().axes[2]);
    const Value line = place / width;
    finish_run(code, code.index(0), line, place - line * width, sums);
  }

 private:
  using Fields = std::array<Value, field_count>;

  std::unique_ptr<GemmOperand> read(int operand) const {
    const GemmOperand::Layout layout =
        routine_of<GroupedGemm>(code.problem()).common_lines(code.problem(), operand).layout;
    const Value stride = chosen_[strides + operand];
    const Value one = code.index(1);
    return std::make_unique<StridedOperand>(operand_array(code, operand), layout, chosen_[origins + operand],
                                            layout.along_k ? stride : one, layout.along_k ? one : stride);
  }

  std::array<Fields, most_grouped_products> products_;
  mutable Fields chosen_;  ///< The product of the tile that was located last.
};

std::unique_ptr<GemmCode> GroupedGemm::trace(FusedCode& code) const {
  return std::make_unique<GroupedCode>(code);
}

}  // namespace

std::shared_ptr<const Routine> grouped_gemm(std::vector<ContractionGeometry> products) {
  return std::make_shared<GroupedGemm>(std::move(products));
}

}  // namespace raddle::kernels
