#include "runtime/webgpu/probe.h"

#include <cstring>

#include "core/fail.h"

namespace raddle::runtime::webgpu {
namespace {

constexpr std::string_view interface =
#include "runtime/webgpu/probe_interface.wgsl.inc"
    ;
constexpr std::string_view arithmetic_probe =
#include "runtime/webgpu/probe_arithmetic.wgsl.inc"
    ;
constexpr std::string_view float16_probe =
#include "runtime/webgpu/probe_float16.wgsl.inc"
    ;
constexpr std::string_view subgroups_probe =
#include "runtime/webgpu/probe_subgroups.wgsl.inc"
    ;

using Answers = std::array<std::uint32_t, 4>;

/// Zeros if the device cannot compile it.
Answers run(Context& context, Batcher& batcher, std::string_view directives, std::string_view shader) {
  constexpr std::array windows = {BindingType::storage};
  const Pipeline* pipeline = nullptr;
  try {
    pipeline = &context.create_pipeline("probe", text("{}{}{}", directives, interface, shader), 16, windows);
  } catch (const DeviceError&) {
    context.require_alive();
    return {};
  }
  std::unique_ptr<Buffer> buffer =
      context.create_buffer(sizeof(Answers), usage::storage | usage::copy_source);
  const std::array buffers = {buffer.get()};
  Answers answers = {};
  batcher.dispatch(*pipeline, buffers, {}, 1, 1);
  batcher.read({*buffer}, sizeof answers,
               [&](const std::byte* data) { std::memcpy(answers.data(), data, sizeof answers); });
  batcher.retire(std::move(buffer));
  batcher.wait(batcher.latest());
  return answers;
}

}  // namespace

Behaviour probe(Context& context, Batcher& batcher, bool stores_components) {
  Behaviour found{.target = {.stores_components = stores_components, .window_bytes = context.window_bytes()}};
  const Answers arithmetic = run(context, batcher, "", arithmetic_probe);
  found.target.arithmetic = {.converts_float16 = arithmetic[0] != 0,
                             .compares_nan = arithmetic[1] != 0,
                             .fuses_multiply_add = arithmetic[2] != 0,
                             .keeps_subnormals = arithmetic[3] == 0};
  if (context.has(Feature::float16))
    found.target.has_float16 = run(context, batcher, "enable f16;", float16_probe)[0] != 0;
  if (context.has(Feature::subgroups)) {
    const Answers subgroups = run(context, batcher, "", subgroups_probe);
    if (subgroups[0] != 0 && subgroups[1] == 0) found.subgroup_size = static_cast<int>(subgroups[0]);
  }
  return found;
}

}  // namespace raddle::runtime::webgpu
