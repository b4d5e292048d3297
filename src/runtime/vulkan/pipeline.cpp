#include "runtime/vulkan/pipeline.h"

#include "core/fail.h"
#include "runtime/stored_entries.h"

namespace raddle::runtime::vulkan {
namespace {

/// Holds the objects that are needed only while one pipeline is made.
class Compilation {
 public:
  explicit Compilation(Context& context) : context_(context), vk_(context.vk) {}
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  ~Compilation() {
    vk_.vkDestroyPipelineCache(context_.device, cache_, nullptr);
    vk_.vkDestroyShaderModule(context_.device, module_, nullptr);
  }

  VkPipeline run(std::span<const std::uint32_t> words, VkPipelineLayout layout, const std::string& name,
                 int threads, std::string_view cached) {
    const VkShaderModuleCreateInfo code{.codeSize = words.size_bytes(), .pCode = words.data()};
    context_.check(vk_.vkCreateShaderModule(context_.device, &code, nullptr, &module_), "load a shader");
    const VkPipelineCacheCreateInfo cache{.initialDataSize = cached.size(), .pInitialData = cached.data()};
    context_.check(vk_.vkCreatePipelineCache(context_.device, &cache, nullptr, &cache_),
                   "create a pipeline cache");

    const int width = context_.card.target.subgroup_size;
    const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo pinned{.requiredSubgroupSize =
                                                                         static_cast<std::uint32_t>(width)};
    const bool fills_subgroups = width > 1 && threads % width == 0;
    const VkComputePipelineCreateInfo request{
        .stage = {.pNext = context_.card.pins_subgroup_size ? &pinned : nullptr,
                  .flags = fills_subgroups ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT : 0,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = module_,
                  .pName = "main"},
        .layout = layout};
    VkPipeline pipeline = nullptr;
    context_.check(vk_.vkCreateComputePipelines(context_.device, cache_, 1, &request, nullptr, &pipeline),
                   text("compile {}", name).c_str());
    context_.keep(pipeline, vk_.vkDestroyPipeline);
    return pipeline;
  }

  /// Empty if the driver does not give it.
  std::string cache_contents() const {
    std::size_t size = 0;
    if (vk_.vkGetPipelineCacheData(context_.device, cache_, &size, nullptr) != VK_SUCCESS) return {};
    std::string contents(size, '\0');
    if (vk_.vkGetPipelineCacheData(context_.device, cache_, &size, contents.data()) != VK_SUCCESS) return {};
    contents.resize(size);
    return contents;
  }

 private:
  Context& context_;
  const Api& vk_;
  VkShaderModule module_ = nullptr;
  VkPipelineCache cache_ = nullptr;
};

}  // namespace

VkPipelineLayout create_pipeline_layout(Context& context) {
  const VkPushConstantRange range{.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
                                  .size = context.card.limits.maxPushConstantsSize};
  const VkPipelineLayoutCreateInfo request{.pushConstantRangeCount = 1, .pPushConstantRanges = &range};
  return context.create<VkPipelineLayout>(context.vk.vkCreatePipelineLayout,
                                          context.vk.vkDestroyPipelineLayout, request,
                                          "create a pipeline layout");
}

std::unique_ptr<Pipeline> build_pipeline(Context& context, VkPipelineLayout layout, const ir::Kernel& kernel,
                                         const codegen::SpirvTarget& target) {
  const Capabilities& limits = context.card.capabilities;
  const std::int64_t shared_bytes = ir::shared_offsets(kernel).back();
  if (shared_bytes > limits.shared_bytes || kernel.threads > limits.max_threads) {
    fail<DeviceError>("vulkan: {} needs {} threads and {} bytes of shared memory; the limits are {} and {}.",
                      kernel.name, kernel.threads, shared_bytes, limits.max_threads, limits.shared_bytes);
  }
  return build_pipeline(context, layout, kernel.name, kernel.threads, codegen::emit_spirv(kernel, target));
}

std::unique_ptr<Pipeline> build_pipeline(Context& context, VkPipelineLayout layout, const std::string& name,
                                         int threads, codegen::SpirvKernel shader) {
  context.require_working();
  auto pipeline = std::make_unique<Pipeline>();
  pipeline->arguments = std::move(shader.arguments);
  const std::string_view source(reinterpret_cast<const char*>(shader.words.data()),
                                std::span(shader.words).size_bytes());
  Compilation compilation(context);
  const std::string cached = cached_binary({context.card.toolchain}, name, source, [&] {
    pipeline->handle = compilation.run(shader.words, layout, name, threads, {});
    return compilation.cache_contents();
  });
  if (pipeline->handle == nullptr)
    pipeline->handle = compilation.run(shader.words, layout, name, threads, cached);
  return pipeline;
}

}  // namespace raddle::runtime::vulkan
