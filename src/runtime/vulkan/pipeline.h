#pragma once

#include "runtime/vulkan/context.h"

namespace raddle::runtime::vulkan {

/// A kernel that is ready to dispatch. Its context owns the handle.
struct Pipeline final : Executable {
  VkPipeline handle = nullptr;
  codegen::ArgumentLayout arguments;
};

/// The layout that all kernels share: push constants, and no descriptors.
VkPipelineLayout create_pipeline_layout(Context& context);

/// The driver's machine code is kept on disk, in a pipeline cache for each kernel.
std::unique_ptr<Pipeline> build_pipeline(Context& context, VkPipelineLayout layout, const ir::Kernel& kernel,
                                         const codegen::SpirvTarget& target);
std::unique_ptr<Pipeline> build_pipeline(Context& context, VkPipelineLayout layout, const std::string& name,
                                         int threads, codegen::SpirvKernel shader);

}  // namespace raddle::runtime::vulkan
