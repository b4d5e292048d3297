#include "kernels/custom/call.h"

#include <bit>

#include "core/numbers.h"

namespace raddle::kernel::detail {

kernels::Routine::Traits Call::traits() const {
  const kernels::View& result = outputs[0];
  const double multiplications =
      static_cast<double>(element_count(result.shape)) * static_cast<double>(depth);
  // Variants that the caller took the trouble to write are tuned however small the problem.
  std::int64_t work = definition->variants.size() > 1 ? std::int64_t{1} << 40 : 0;
  for (int i = 0; i < view_count(); ++i) work = std::max(work, element_count(view(i).shape));
  return {.name = "user_kernel",
          .epilogue_space = definition->accumulates
                                ? std::nullopt
                                : std::optional(Shape{1, result.rows(), result.columns()}),
          .work = std::max(work, static_cast<std::int64_t>(std::min(multiplications / 16, 0x1p62))),
          .own_bindings = 0,
          .multiplications = multiplications};
}

void Call::write_key(const kernels::Problem& problem, const runtime::Capabilities& capabilities,
                     kernels::KeyWriter& key) const {
  key.word(definition->identity.low);
  key.word(tune_key().value_or(Digest()).low);
  key.fields(inputs.size(), outputs.size(), options.scalars.size(), options.constants.size());
  for (const Constant& constant : options.constants) {
    key.name(constant.name);
    key.word(constant.value);
  }
  key.fields(std::bit_width(static_cast<std::uint64_t>(depth - 1)), depth % 8 == 0);
  key.reach(depth);
  for (int i = 0; i < view_count(); ++i) {
    int first_alike = 0;
    while (view(first_alike).shape != view(i).shape) ++first_alike;
    key.fields(first_alike);
    view(i).write_key(problem, capabilities, key);
  }
}

std::optional<Digest> Call::tune_key() const {
  if (!options.tune_key) return std::nullopt;
  const Digest own = digest_of(options.tune_key->data(), std::span(*options.tune_key).size_bytes());
  return Digest{own.low ^ definition->identity.low, own.high ^ definition->identity.high};
}

void Call::add_arguments(kernels::Launcher& launcher) const {
  for (int i = 0; i < view_count(); ++i) view(i).add_arguments(launcher);
  // The body chooses a dtype, and a device may have no float64 to convert from.
  for (const Scalar scalar : options.scalars) {
    const DType whole = scalar.kind() == DTypeKind::unsigned_integer ? uint64 : int64;
    for (const DType dtype : {whole, float32, float64})
      launcher.add({static_cast<std::int64_t>(to_bits(scalar, dtype))});
  }
}

}  // namespace raddle::kernel::detail
