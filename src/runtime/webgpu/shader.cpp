#include "runtime/webgpu/shader.h"

#include <algorithm>
#include <cstring>

#include "codegen/hand_written.h"
#include "core/arithmetic.h"
#include "core/fail.h"
#include "ir/passes.h"
#include "runtime/stored_entries.h"

namespace raddle::runtime::webgpu {
namespace {

using codegen::WgslHeader;
using codegen::WgslLayout;

/// wgpu-native shows no binaries, so the disk holds WGSL, and the driver's own cache what it makes of that.
std::string cached_wgsl(const ir::Kernel& kernel, const codegen::WgslTarget& target,
                        const WgslLayout& layout) {
  const codegen::WgslArithmetic& arithmetic = target.arithmetic;
  const std::string toolchain =
      text("WGSL {} {} {} {} {} {} {} {}", RADDLE_WGSL_EMITTER_DIGEST, arithmetic.converts_float16,
           arithmetic.compares_nan, arithmetic.fuses_multiply_add, arithmetic.keeps_subnormals,
           target.has_float16, target.stores_components, target.window_bytes);
  std::string source = ir::print(kernel);
  for (const ir::Instruction& instruction : kernel.body) {
    // All NaNs print alike.
    if (instruction.op == ir::Op::constant) source += text("{:x} ", instruction.immediate);
  }
  for (const int buffer : layout.buffer_of) source += text("\nbuffer {}", buffer);
  for (const WgslLayout::Buffer& buffer : layout.buffers)
    source += text("\n{} {} {}", buffer.windows, buffer.is_ragged, buffer.is_written);
  return cached_binary({toolchain}, kernel.name, source,
                       [&] { return codegen::emit_wgsl(kernel, target, layout); });
}

}  // namespace

std::string usual_wgsl(const ir::Kernel& kernel, const codegen::WgslTarget& target) {
  const std::vector<codegen::BindingUse> uses = codegen::binding_uses(kernel);
  WgslLayout layout{.buffer_of = std::vector(uses.size(), -1)};
  for (const bool writes : {true, false}) {
    for (std::size_t i = 0; i < uses.size(); ++i) {
      if (uses[i].writes != writes || !(writes || uses[i].reads)) continue;
      layout.buffer_of[i] = static_cast<int>(layout.buffers.size());
      layout.buffers.push_back({.is_written = writes});
    }
  }
  return codegen::emit_wgsl(kernel, target, layout);
}

Shader::Shader(Context& context, const codegen::HandWritten& kernel)
    : kernel_{.name = kernel.name,
              .binding_count = kernel.binding_count(),
              .scalar_count = kernel.scalar_count()},
      target_{.window_bytes = std::int64_t{1} << 62},
      uses_(kernel.inputs.size(), {.reads = true}),
      arguments_(codegen::wgsl_argument_bytes(kernel_) / sizeof(std::uint64_t)) {
  uses_.resize(kernel.binding_count(), {.writes = true});
  std::vector windows(kernel.outputs.size(), BindingType::storage);
  windows.resize(kernel.binding_count(), BindingType::read_only_storage);
  try {
    hand_written_ = &context.create_pipeline(kernel.name, codegen::emit_hand_written(kernel, "wgsl"),
                                             codegen::wgsl_argument_bytes(kernel_), windows);
  } catch (const DeviceError& error) {
    throw DeviceError(codegen::with_wgsl_lines(kernel, error.what()));
  }
}

Shader::Shader(ir::Kernel kernel, const codegen::WgslTarget& target)
    : kernel_(std::move(kernel)),
      target_(target),
      uses_(codegen::binding_uses(kernel_)),
      arguments_(codegen::wgsl_argument_bytes(kernel_) / sizeof(std::uint64_t)) {}

void Shader::lay_out(std::span<const Binding> bindings) const {
  layout_.buffer_of.assign(uses_.size(), -1);
  layout_.buffers.clear();
  buffers_.clear();
  // Written buffers come first, and their readers join them. Other readers stay apart even where they alias,
  // which spares a pipeline for each pattern.
  std::size_t written = 0;
  for (const bool writes : {true, false}) {
    for (std::size_t i = 0; i < uses_.size(); ++i) {
      if (uses_[i].writes != writes || !(writes || uses_[i].reads)) continue;
      Buffer& buffer = buffer_of(bindings[i]);
      std::size_t at = 0;
      while (at < written && buffers_[at]->handle != buffer.handle) ++at;
      if (at == written) {
        at = buffers_.size();
        buffers_.push_back(&buffer);
        layout_.buffers.push_back({.windows = static_cast<int>(ceil_div(buffer.size, target_.window_bytes)),
                                   .is_ragged = buffer.size % 16 != 0,
                                   .is_written = writes});
        written += writes ? 1 : 0;
      }
      if (buffer.is_foreign) buffers_[at] = &buffer;
      layout_.buffer_of[i] = static_cast<int>(at);
    }
  }
}

const Pipeline& Shader::find_pipeline(Context& context) const {
  if (hand_written_ != nullptr) return *hand_written_;
  for (const auto& [layout, pipeline] : pipelines_) {
    if (layout == layout_) return *pipeline;
  }
  std::vector<BindingType> windows;
  for (const WgslLayout::Buffer& buffer : layout_.buffers) {
    windows.insert(windows.end(), buffer.windows,
                   buffer.is_written ? BindingType::storage : BindingType::read_only_storage);
  }
  const Pipeline& pipeline = context.create_pipeline(kernel_.name, cached_wgsl(kernel_, target_, layout_),
                                                     codegen::wgsl_argument_bytes(kernel_), windows);
  pipelines_.emplace_back(layout_, &pipeline);
  return pipeline;
}

void Shader::launch(Context& context, Batcher& batcher, const Launch& launch) const {
  if (launch.groups == 0) return;
  // An axis is sure to hold only 65,535 groups, so the grid is folded into rows of about equal length.
  const std::int64_t longest_axis = std::min<std::int64_t>(context.limits().groups_per_axis, 65535);
  const std::int64_t height = ceil_div(launch.groups, longest_axis);
  if (height > longest_axis) {
    fail<DeviceError>("{}: {} needs {} workgroups; the limit is {}.", context.name(), kernel_.name,
                      launch.groups, longest_axis * longest_axis);
  }
  const WgslHeader header{.groups = static_cast<std::uint32_t>(launch.groups),
                          .grid_width = static_cast<std::uint32_t>(ceil_div(launch.groups, height))};
  std::memcpy(arguments_.data(), &header, sizeof header);
  std::uint64_t* next = arguments_.data() + sizeof header / sizeof *next;
  for (const Binding& binding : launch.bindings.first(kernel_.binding_count)) *next++ = binding.offset;
  std::copy_n(launch.scalars.begin(), kernel_.scalar_count, next);

  lay_out(launch.bindings);
  batcher.dispatch(find_pipeline(context), buffers_, std::as_bytes(std::span(arguments_)), header.grid_width,
                   static_cast<std::uint32_t>(height));
}

}  // namespace raddle::runtime::webgpu
