#include "kernels/convolution/implicit_gemm.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "kernels/convolution/patches.h"

namespace raddle::kernels {
namespace {

using enum ConvolutionProduct;

/// Whether the factor that is not the patches can be read in runs.
bool has_factor_runs(const Problem& problem, const ConvolutionGeometry& geometry) {
  const std::int64_t line =
      geometry.product == weight_gradient ? geometry.group_outputs() : geometry.patch_size();
  return is_piece_aligned(problem, 1) && line * size_of(geometry.dtype) % piece_bytes == 0;
}

bool is_packed(const ConvolutionGeometry& geometry, const runtime::Capabilities& capabilities) {
  return capabilities.native == runtime::NativeTarget::host && accumulator_of(geometry.dtype) == float32;
}

bool uses_hopper(const Problem& problem, const ConvolutionGeometry& geometry,
                 const runtime::Capabilities& capabilities) {
  return capabilities.native == runtime::NativeTarget::hopper && suits_hopper(problem, geometry);
}

class ConvolutionCode final : public GemmCode {
 public:
  ConvolutionCode(FusedCode& fused, const ConvolutionGeometry& geometry)
      : GemmCode(fused), geometry_(geometry), images_(fused, geometry), part_pixels_(fused.next_argument()) {}

  GemmTile locate_tile(Value index, int rows, int columns) const override {
    const std::array<Axis, 3>& axes = code.problem().axes;
    const Value k = geometry_.product == weight_gradient ? part_pixels_ : code.index(geometry_.patch_size());
    return regular_tile(index, code.extent(axes[1]), code.extent(axes[2]), k, rows, columns);
  }
  std::unique_ptr<GemmOperand> left(const GemmTile& tile) const override {
    return read(tile.batch, geometry_.product == pixels_by_outputs);
  }
  std::unique_ptr<GemmOperand> right(const GemmTile& tile) const override {
    return read(tile.batch, geometry_.product != pixels_by_outputs);
  }

 private:
  std::unique_ptr<GemmOperand> read(Value batch, bool is_patches) const {
    const Value group = batch % geometry_.groups;
    const Value first_pixel = batch / geometry_.groups * part_pixels_;
    if (is_patches) return read_patches(code, images_, geometry_, group, first_pixel);

    const Array factor = operand_array(code, 1);
    const GemmOperand::Layout layout = {geometry_.product != weight_gradient,
                                        has_factor_runs(code.problem(), geometry_)};
    const Value first_output = group * geometry_.group_outputs();
    if (layout.along_k) {
      const Value stride = code.index(geometry_.patch_size());
      return std::make_unique<StridedOperand>(factor, layout, first_output * stride, stride, code.index(1));
    }
    const Value stride = code.index(geometry_.output_channels);
    return std::make_unique<StridedOperand>(factor, layout, first_pixel * stride + first_output,
                                            code.index(1), stride);
  }

  const ConvolutionGeometry& geometry_;
  ImageCode images_;
  Value part_pixels_;
};

std::int64_t work_of(const ConvolutionGeometry& geometry) {
  // Tensor cores make a multiplication cheap beside an element that is moved.
  constexpr std::int64_t multiplications_per_element = 16;
  return geometry.batches() * geometry.m() * geometry.n() *
         ceil_div(geometry.k(), multiplications_per_element);
}

}  // namespace

ImplicitGemm::ImplicitGemm(const ConvolutionGeometry& given)
    : GemmRoutine({.name = "implicit_gemm",
                   .epilogue_space = Shape{given.batches(), given.m(), given.n()},
                   .work = work_of(given),
                   .own_bindings = 0,
                   .multiplications = product_of({given.batches(), given.m(), given.n(), given.k()})}),
      geometry(given) {}

void ImplicitGemm::write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                             KeyWriter& key) const {
  ImageCode::write_key(geometry, key);
  key.fields(uses_hopper(problem, geometry, capabilities));
  key.fields(geometry.product, geometry.has_mask, has_patch_runs(problem, geometry),
             has_factor_runs(problem, geometry));
  for (const std::int64_t value : {geometry.channels, geometry.output_channels, geometry.groups,
                                   geometry.offset_groups, power_of_two_above(geometry.k())}) {
    key.word(value);
  }
  for (const PhaseAxis& phases : geometry.phases) key.word(phases.count << 32 | phases.first_moved);
}

Variants ImplicitGemm::variants(const Problem& problem, const runtime::Capabilities& capabilities) const {
  if (is_packed(geometry, capabilities)) return host_convolutions(geometry);
  Variants variants;
  if (uses_hopper(problem, geometry, capabilities))
    variants = hopper_convolutions(geometry, capabilities.compute_units);
  for (std::unique_ptr<Variant>& variant : GemmRoutine::variants(problem, capabilities))
    variants.push_back(std::move(variant));
  return variants;
}

std::unique_ptr<Variant> ImplicitGemm::reference(const runtime::Capabilities& capabilities) const {
  // On a CPU it would take far longer than the trials.
  return is_packed(geometry, capabilities) ? nullptr : GemmRoutine::reference(capabilities);
}

GemmSizes ImplicitGemm::sizes(const Problem& /*problem*/) const {
  return {geometry.dtype, geometry.batches(), geometry.m(), geometry.n()};
}

std::unique_ptr<GemmCode> ImplicitGemm::trace(FusedCode& code) const {
  return std::make_unique<ConvolutionCode>(code, geometry);
}

std::int64_t ImplicitGemm::prepare_launch(const Problem& problem, Launcher& launcher, int rows,
                                          int columns) const {
  ImageCode::add_arguments(geometry, launcher);
  launcher.add({geometry.part_pixels()});
  return sizes(problem).tiles(rows, columns);
}

std::shared_ptr<const Routine> implicit_gemm(const ConvolutionGeometry& geometry) {
  return std::make_shared<ImplicitGemm>(geometry);
}

}  // namespace raddle::kernels
