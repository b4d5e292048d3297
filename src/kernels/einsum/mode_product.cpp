#include "kernels/einsum/mode_product.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "kernels/einsum/mode_code.h"

namespace raddle::kernels {
namespace {

/// More rows than these make tiles pay.
constexpr std::int64_t most_narrow_rows = 64;

Routine::Traits traits_of(const ModeGeometry& at) {
  const Shape space = {at.batch.size(), at.m.size(), at.n.size()};
  // A multiplication takes far less time than the move of an element, which most routines count.
  const double work = static_cast<double>(element_count(space)) * static_cast<double>(at.k.size() + 16) / 16;
  return {.name = "einsum",
          .epilogue_space = space,
          .work = static_cast<std::int64_t>(std::min(work, 0x1p62)),
          .own_bindings = 0,
          .takes_complex = true,
          .multiplications = product_of({element_count(space), at.k.size(), is_complex(at.dtype) ? 4 : 1})};
}

bool is_narrow(const ModeGeometry& geometry, const runtime::Capabilities& capabilities) {
  return capabilities.is_gpu() && geometry.m.size() <= most_narrow_rows && geometry.n.size() > 32;
}

}  // namespace

ModeProduct::ModeProduct(ModeGeometry given) : GemmRoutine(traits_of(given)), geometry(std::move(given)) {}

void ModeProduct::write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                            KeyWriter& key) const {
  const ModeClass form(problem, geometry);
  key.fields(geometry.semiring, geometry.conjugates[0], geometry.conjugates[1], form.divides_quickly);
  key.fields(form.counts[0], form.counts[1], form.counts[2], form.counts[3]);
  for (const GemmOperand::Layout layout : form.layouts)
    key.fields(form.is_tiny, layout.along_k, layout.has_runs);
  key.word(power_of_two_above(geometry.k.size()));
  key.reach(geometry.k.size());
  if (form.is_tiny || !is_narrow(geometry, capabilities)) return;
  const NarrowShape shape(geometry);
  key.fields(shape.rows, shape.depth, shape.columns, shape.has_ragged_depth);
}

Variants ModeProduct::variants(const Problem& problem, const runtime::Capabilities& capabilities) const {
  const GemmSizes rounded = sizes(problem).rounded();
  Variants variants;
  if (capabilities.native == runtime::NativeTarget::host && suits_host_mode_product(geometry)) {
    variants.push_back(host_mode_product());
    return variants;
  }
  const bool is_tiny = ModeClass(problem, geometry).is_tiny;
  if (!is_tiny && is_narrow(geometry, capabilities))
    variants.push_back(narrow_product(NarrowShape(geometry)));
  if (!is_tiny && rounded.m >= 16) {
    Variants tiled = GemmRoutine::variants(problem, capabilities);
    variants.insert(rounded.m < most_narrow_rows ? variants.end() : variants.begin(),
                    std::make_move_iterator(tiled.begin()), std::make_move_iterator(tiled.end()));
  }
  if (variants.empty()) variants.push_back(reference(capabilities));
  return variants;
}

GemmSizes ModeProduct::sizes(const Problem& /*problem*/) const {
  return {geometry.dtype, geometry.batch.size(), geometry.m.size(), geometry.n.size(), geometry.semiring};
}

std::unique_ptr<GemmCode> ModeProduct::trace(FusedCode& code) const {
  return std::make_unique<ModeCode>(code, geometry, ModeClass(code.problem(), geometry));
}

std::int64_t ModeProduct::prepare_launch(const Problem& problem, Launcher& launcher, int rows,
                                         int columns) const {
  ModeCode::add_arguments(geometry, ModeClass(problem, geometry), launcher);
  return sizes(problem).tiles(rows, columns);
}

}  // namespace raddle::kernels
