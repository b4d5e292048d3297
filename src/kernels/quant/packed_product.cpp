#include "kernels/quant/packed_product.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>

#include "core/arithmetic.h"
#include "kernels/contraction/gemm.h"
#include "kernels/quant/packed_reader.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

/// Up to this many rows, the matvec is the first choice, and up to four times as many it is worth a trial.
std::int64_t few_rows(const Capabilities& capabilities) { return capabilities.is_gpu() ? 4 : 16; }

class DecodedOperand final : public GemmOperand {
 public:
  DecodedOperand(const FusedCode& code, const PackedOperand& operand, int first_operand)
      : GemmOperand({.along_k = operand.along_k, .has_runs = operand.layout.longest_run(8) == 8}),
        reader_(code.builder(), code.problem(), operand.layout, first_operand) {}

  State locate(Value outer) const override { return {outer}; }
  State fetch(const State& line, Value k, int lanes) const override {
    LoadTape tape;
    read(line, k, lanes, tape);
    lanes_ = lanes;
    return tape.loads();
  }
  Value decode(const State& line, Value k, const State& fetched) const override {
    LoadTape tape(fetched);
    return read(line, k, lanes_, tape).values(0, lanes_);
  }

 private:
  PackedRun read(const State& line, Value k, int lanes, LoadTape& tape) const {
    return layout.along_k ? reader_.read(line[0], k, lanes, lanes, &tape)
                          : reader_.read(k, line[0], lanes, lanes, &tape);
  }

  PackedReader reader_;
  mutable int lanes_ = 1;  ///< The same for all of a kernel's runs.
};

class PackedGemmCode final : public GemmCode {
 public:
  explicit PackedGemmCode(FusedCode& fused) : GemmCode(fused), product_(product_of(fused.problem())) {}

  GemmTile locate_tile(Value index, int rows, int columns) const override {
    const Value m = code.extent(code.problem().axes[1]);
    const Value n = code.extent(code.problem().axes[2]);
    return regular_tile(index, m, n, k_, rows, columns);
  }
  std::unique_ptr<GemmOperand> left(const GemmTile&) const override {
    if (product_.left.layout.format) return std::make_unique<DecodedOperand>(code, product_.left, 0);
    const GemmOperand::Layout layout{.has_runs = product_.left.layout.row_bytes % piece_bytes == 0};
    const Value origin = code.index(0);
    return std::make_unique<StridedOperand>(operand_array(code, 0), layout, origin, k_, code.index(1));
  }
  std::unique_ptr<GemmOperand> right(const GemmTile&) const override {
    return std::make_unique<DecodedOperand>(code, product_.right, product_.first_right_operand());
  }

 private:
  const PackedProduct& product_;
  Value k_ = code.next_argument();
};

class PackedProductRoutine final : public GemmRoutine {
 public:
  explicit PackedProductRoutine(const PackedProduct& given)
      : GemmRoutine({.name = "packed_product",
                     .epilogue_space = Shape{1, given.m, given.n},
                     .work = checked_multiply(given.m * given.n, given.k).value_or(INT64_MAX),
                     .own_bindings = 0,
                     .multiplications = product_of({given.m, given.n, given.k})}),
        product(given) {}

  void write_key(const Problem&, const Capabilities&, KeyWriter& key) const override {
    product.left.layout.write_key(key);
    product.right.layout.write_key(key);
    key.fields(product.left.along_k, product.right.along_k, product.dtype, product.sums_integers);
    key.fields(product.has_narrow_result);
  }

  Variants variants(const Problem& problem, const Capabilities& capabilities) const override {
    const std::int64_t few = product.lies_along_k() ? few_rows(capabilities) : 0;
    Variants matvecs = hopper_matvec_variants(problem, capabilities);
    // The native matvec is the first choice for as many rows as it takes.
    const std::int64_t most_first = matvecs.empty() ? few : product.m;
    if (matvecs.empty() && product.m <= 4 * few) matvecs = packed_matvec_variants(product, capabilities);
    if (product.m <= few / 2) return matvecs;
    Variants tiled = packed_hopper_variants(problem, capabilities);
    if (capabilities.native == runtime::NativeTarget::host) {
      tiled = packed_host_variants(product);
    } else if (tiled.empty() && !product.sums_integers) {
      tiled = GemmRoutine::variants(problem, capabilities);
    }
    Variants& first = product.m <= most_first ? matvecs : tiled;
    Variants& second = product.m <= most_first ? tiled : matvecs;
    std::move(second.begin(), second.end(), std::back_inserter(first));
    return std::move(first);
  }

  /// On a CPU, scalar sums would take longer than all the trials.
  std::unique_ptr<Variant> reference(const Capabilities& capabilities) const override {
    return capabilities.is_gpu() ? GemmRoutine::reference(capabilities) : nullptr;
  }

  GemmSizes sizes(const Problem&) const override {
    return {.dtype = product.dtype, .m = product.m, .n = product.n};
  }
  std::unique_ptr<GemmCode> trace(FusedCode& code) const override {
    return std::make_unique<PackedGemmCode>(code);
  }
  std::int64_t prepare_launch(const Problem& problem, Launcher& launcher, int rows,
                              int columns) const override {
    launcher.add({product.k});
    return sizes(problem).tiles(rows, columns);
  }

  const PackedProduct product;
};

}  // namespace

bool can_sum_integers(const PackedProduct& product, const Capabilities& capabilities) {
  if (capabilities.native == runtime::NativeTarget::host) return true;
  return product.lies_along_k() &&
         (product.m <= few_rows(capabilities) || suits_hopper(product, capabilities));
}

std::shared_ptr<const Routine> packed_product_routine(const PackedProduct& product) {
  return std::make_shared<PackedProductRoutine>(product);
}

const PackedProduct& product_of(const Problem& problem) {
  return routine_of<PackedProductRoutine>(problem).product;
}

}  // namespace raddle::kernels
