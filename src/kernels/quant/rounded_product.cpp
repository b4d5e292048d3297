#include "kernels/quant/rounded_product.h"

#include <string>

#include "kernels/contraction/host_loops.h"
#include "kernels/epilogue.h"
#include "kernels/quant/host_rounded.h"

namespace raddle::kernels {
namespace {

class RoundedProductRoutine final : public Routine {
 public:
  RoundedProductRoutine(const PackedLayout& right, std::int64_t m, std::int64_t n)
      : Routine({.name = "rounded_product", .epilogue_space = Shape{1, m, n}, .own_bindings = 0}),
        right_(right),
        m_(m),
        n_(n) {}

  /// Only the epilogue is compiled.
  void write_key(const Problem&, const runtime::Capabilities&, KeyWriter&) const override {}
  Variants variants(const Problem&, const runtime::Capabilities&) const override;

  HostRoundedProduct product(const Problem& problem) const {
    return {.x = {problem.bindings[0].address(), problem.operand_dtypes[0], right_.columns, 1},
            .blocks = reinterpret_cast<const std::uint8_t*>(problem.bindings[1].address()),
            .format = *right_.format,
            .row_bytes = right_.row_bytes,
            .m = m_,
            .n = n_,
            .k = right_.columns};
  }

 private:
  PackedLayout right_;
  std::int64_t m_;
  std::int64_t n_;
};

class HostRounded final : public Variant {
 public:
  std::string name() const override { return "rounded"; }
  void build(const Problem& problem, runtime::Backend& backend) override {
    epilogue_.build(problem, backend);
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    const HostRoundedProduct product = routine_of<RoundedProductRoutine>(problem).product(problem);
    // The blocked product takes as long for one row as for two vectors of them.
    const bool has_few_rows = product.m <= register_block().lanes;
    epilogue_.run(problem, launcher, [&](const HostOutput& output) {
      has_few_rows ? host_rounded_matvec(product, output) : host_rounded_gemm(product, output);
    });
  }

 private:
  HostEpilogue epilogue_;
};

Variants RoundedProductRoutine::variants(const Problem&, const runtime::Capabilities&) const {
  Variants variants;
  variants.push_back(std::make_unique<HostRounded>());
  return variants;
}

}  // namespace

bool has_rounded_product(const PackedLayout& right, const runtime::Capabilities& capabilities) {
  return capabilities.native == runtime::NativeTarget::host && right.is_gguf();
}

std::shared_ptr<const Routine> rounded_product_routine(const PackedLayout& right, std::int64_t m,
                                                       std::int64_t n) {
  return std::make_shared<RoundedProductRoutine>(right, m, n);
}

}  // namespace raddle::kernels
