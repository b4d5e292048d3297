// A caller's factors on the contraction skeleton.

#include "kernels/contraction/gemm.h"
#include "kernels/custom/tracer.h"

namespace raddle::kernel::detail {
namespace {

using kernels::GemmOperand;
using kernels::GemmTile;

class ComputedOperand final : public GemmOperand {
 public:
  ComputedOperand(Tracer& tracer, Product::Factor factor, ir::Value depth)
      : GemmOperand({.has_runs = tracer.call.depth % 8 == 0}),
        tracer_(tracer),
        factor_(factor),
        depth_(depth) {}

  State locate(ir::Value outer) const override { return {outer}; }

  State fetch(const State& line, ir::Value k, int lanes) const override {
    const Position position{tracer_, line[0], {.index = k, .lanes = lanes}, depth_};
    ir::Value value;
    tracer_.run([&](const Code& code) {
      const Value given = factor_(code, Access::view_of<At>(position));
      if (given.lanes() != 1 && given.lanes() != lanes) {
        fail<KernelError>("{}: a factor gave a vector of {} for a run of {} elements.",
                          tracer_.call.definition->origin, given.lanes(), lanes);
      }
      value = Access::unwrap(given, Where::here());
    });
    tracer_.builder.origin = 0;
    // Narrow, so that a block on its way takes fewer registers.
    return {ir::splat(ir::cast(value, tracer_.call.outputs[0].dtype), lanes)};
  }

  ir::Value decode(const State& /*line*/, ir::Value /*k*/, const State& fetched) const override {
    return fetched[0];
  }

 private:
  Tracer& tracer_;
  Product::Factor factor_;
  ir::Value depth_;
};

class ProductCode final : public kernels::GemmCode {
 public:
  ProductCode(kernels::FusedCode& fused, const Call& call, const runtime::Capabilities& capabilities)
      : GemmCode(fused), tracer_(fused, call, capabilities), depth_(fused.next_argument()) {}

  GemmTile locate_tile(ir::Value index, int rows, int columns) const override {
    const kernels::ViewCode& result = tracer_.views.back();
    return kernels::regular_tile(index, result.rows(), result.columns(), depth_, rows, columns);
  }
  std::unique_ptr<GemmOperand> left(const GemmTile& /*tile*/) const override { return operand(0); }
  std::unique_ptr<GemmOperand> right(const GemmTile& /*tile*/) const override { return operand(1); }

 private:
  std::unique_ptr<GemmOperand> operand(int side) const {
    return std::make_unique<ComputedOperand>(tracer_, tracer_.call.definition->factors[side], depth_);
  }

  mutable Tracer tracer_;
  ir::Value depth_;
};

class ProductRoutine final : public CallRoutine<ProductRoutine, kernels::GemmRoutine> {
 public:
  explicit ProductRoutine(Call given, bool has_fused = false) : CallRoutine(std::move(given), has_fused) {}

  kernels::GemmSizes sizes(const kernels::Problem& /*problem*/) const override {
    const kernels::View& result = call.outputs[0];
    return {.dtype = result.dtype, .m = result.rows(), .n = result.columns()};
  }
  std::unique_ptr<kernels::GemmCode> trace(kernels::FusedCode& code) const override {
    return std::make_unique<ProductCode>(code, call, *call.capabilities);
  }
  std::int64_t prepare_launch(const kernels::Problem& problem, kernels::Launcher& launcher, int rows,
                              int columns) const override {
    call.add_arguments(launcher);
    launcher.add({call.depth});
    return sizes(problem).tiles(rows, columns);
  }
};

}  // namespace

std::shared_ptr<const kernels::Routine> product_routine(Call call) {
  return std::make_shared<ProductRoutine>(std::move(call));
}

}  // namespace raddle::kernel::detail
