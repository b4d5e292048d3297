#pragma once

// A headless renderer, written against the real header, as an application would be.

// Our declarations come first, since the real header has macros of the same names.
#include "runtime/vulkan/api.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <array>

#include "codegen/spirv_tools.h"
#include "raddle/vulkan.h"

/// Calls a Vulkan function of `renderer`.
#define RADDLE_VK(renderer, name) reinterpret_cast<PFN_##name>((renderer).function(#name))

namespace raddle {

class VulkanRenderer {
 public:
  static constexpr int side = 16;
  using Pixels = std::vector<std::uint8_t>;

  struct HostBuffer {
    vulkan::Buffer buffer;
    void* memory;
  };

  /// With the validation layers, if they are installed and wanted. Whatever they say fails the test.
  explicit VulkanRenderer(bool validates) {
    adapter.get_instance_proc_addr = runtime::vulkan::open_loader();
    const char* layer = "VK_LAYER_KHRONOS_validation";
    const std::array extensions = {"VK_EXT_debug_utils", "VK_EXT_validation_features"};
    const VkValidationFeatureEnableEXT hazards = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
    const VkValidationFeaturesEXT checks{VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT, nullptr, 1, &hazards};
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                        .apiVersion = VK_API_VERSION_1_2};
    VkInstanceCreateInfo request{
        VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, &checks, 0, &application, 1, &layer, 2, extensions.data()};
    const auto create = RADDLE_VK(*this, vkCreateInstance);
    if (validates && create(&request, nullptr, &adapter.instance) == VK_SUCCESS) {
      listen();
    } else {
      request = {.sType = request.sType, .pApplicationInfo = &application};
      EXPECT_EQ(create(&request, nullptr, &adapter.instance), VK_SUCCESS);
    }
    std::uint32_t count = 1;
    RADDLE_VK(*this, vkEnumeratePhysicalDevices)(adapter.instance, &count, &adapter.physical_device);
    RADDLE_VK(*this, vkGetPhysicalDeviceProperties)(adapter.physical_device, &properties);
  }
  VulkanRenderer(const VulkanRenderer&) = delete;
  VulkanRenderer& operator=(const VulkanRenderer&) = delete;

  /// The layers report any object that is left on the device, Raddle's included.
  ~VulkanRenderer() {
    if (device != nullptr) RADDLE_VK(*this, vkDeviceWaitIdle)(device);
    for (; !clean_ups_.empty(); clean_ups_.pop_back()) clean_ups_.back()();
    RADDLE_VK(*this, vkDestroyInstance)(adapter.instance, nullptr);
  }

  PFN_vkVoidFunction function(const char* name) const {
    return adapter.get_instance_proc_addr(adapter.instance, name);
  }

  /// The first family draws and computes on every desktop driver.
  static VkDeviceCreateInfo plain_request() {
    static constexpr float priority = 1;
    static constexpr VkDeviceQueueCreateInfo one_queue{
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
    return {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, nullptr, 0, 1, &one_queue};
  }

  vulkan::Handles create_device(const VkDeviceCreateInfo& request) {
    EXPECT_EQ(RADDLE_VK(*this, vkCreateDevice)(adapter.physical_device, &request, nullptr, &device),
              VK_SUCCESS);
    clean_ups_.emplace_back([this] { RADDLE_VK(*this, vkDestroyDevice)(device, nullptr); });
    RADDLE_VK(*this, vkGetDeviceQueue)(device, 0, 0, &queue);
    return {adapter, device, &request, queue, 0};
  }

/// Makes an object that lasts as long as the renderer.
#define RADDLE_MAKE(Name, ...) \
  make<Vk##Name>("vkCreate" #Name, "vkDestroy" #Name, Vk##Name##CreateInfo{__VA_ARGS__})

  HostBuffer create_buffer(VkDeviceSize size, VkBufferUsageFlags usage) {
    auto* buffer = RADDLE_MAKE(Buffer, VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, size, usage);
    VkMemoryRequirements needs;
    RADDLE_VK(*this, vkGetBufferMemoryRequirements)(device, buffer, &needs);
    VkDeviceMemory memory =
        allocate(needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    RADDLE_VK(*this, vkBindBufferMemory)(device, buffer, memory, 0);
    void* mapped = nullptr;
    RADDLE_VK(*this, vkMapMemory)(device, memory, 0, size, 0, &mapped);
    return {{buffer, size, usage}, mapped};
  }

  VkSemaphore create_timeline() {
    const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                         VK_SEMAPHORE_TYPE_TIMELINE};
    return RADDLE_MAKE(Semaphore, VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type);
  }

  /// Commands that colour each pixel with its four floats in `colours`, and read the image back. They are to
  /// be submitted with `fence`.
  VkCommandBuffer draw(const VkDescriptorBufferInfo& colours) {
    if (pipeline_ == nullptr) set_up();
    const VkWriteDescriptorSet write{VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, set_,    0, 0, 1,
                                     VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,      nullptr, &colours};
    RADDLE_VK(*this, vkUpdateDescriptorSets)(device, 1, &write, 0, nullptr);
    const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    RADDLE_VK(*this, vkBeginCommandBuffer)(commands_, &begin);
    const VkRenderPassBeginInfo pass{VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO, nullptr, pass_, framebuffer_,
                                     area};
    RADDLE_VK(*this, vkCmdBeginRenderPass)(commands_, &pass, VK_SUBPASS_CONTENTS_INLINE);
    RADDLE_VK(*this, vkCmdBindPipeline)(commands_, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline_);
    RADDLE_VK(*this, vkCmdBindDescriptorSets)
    (commands_, VK_PIPELINE_BIND_POINT_GRAPHICS, layout_, 0, 1, &set_, 0, nullptr);
    RADDLE_VK(*this, vkCmdDraw)(commands_, 3, 1, 0, 0);
    RADDLE_VK(*this, vkCmdEndRenderPass)(commands_);
    const VkBufferImageCopy whole{.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                  .imageExtent = {side, side, 1}};
    RADDLE_VK(*this, vkCmdCopyImageToBuffer)
    (commands_, image_, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL, screen_.buffer.handle, 1, &whole);
    const VkMemoryBarrier shown{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_TRANSFER_WRITE_BIT,
                                VK_ACCESS_HOST_READ_BIT};
    RADDLE_VK(*this, vkCmdPipelineBarrier)
    (commands_, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &shown, 0, nullptr, 0,
     nullptr);
    RADDLE_VK(*this, vkEndCommandBuffer)(commands_);
    return commands_;
  }

  /// Waits for the frame.
  Pixels pixels() {
    EXPECT_EQ(RADDLE_VK(*this, vkWaitForFences)(device, 1, &fence, VK_TRUE, UINT64_MAX), VK_SUCCESS);
    RADDLE_VK(*this, vkResetFences)(device, 1, &fence);
    const auto* first = static_cast<const std::uint8_t*>(screen_.memory);
    return {first, first + screen_.buffer.size};
  }

  vulkan::Adapter adapter;
  VkPhysicalDeviceProperties properties = {};
  VkDevice device = nullptr;
  VkQueue queue = nullptr;
  VkFence fence = nullptr;

 private:
  static constexpr VkRect2D area = {{0, 0}, {side, side}};
  static constexpr VkFormat format = VK_FORMAT_R8G8B8A8_UNORM;

  /// One triangle that covers the screen.
  static constexpr const char* vertex_shader = R"(
    OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint Vertex %main "main" %index %position
    OpDecorate %index BuiltIn VertexIndex
    OpDecorate %position BuiltIn Position
    %void = OpTypeVoid  %signature = OpTypeFunction %void  %bool = OpTypeBool
    %int = OpTypeInt 32 1  %float = OpTypeFloat 32  %vec4 = OpTypeVector %float 4
    %in = OpTypePointer Input %int  %out = OpTypePointer Output %vec4
    %index = OpVariable %in Input  %position = OpVariable %out Output
    %second = OpConstant %int 1  %third = OpConstant %int 2
    %near = OpConstant %float -1  %far = OpConstant %float 3  %z = OpConstant %float 0  %w = OpConstant %float 1
    %main = OpFunction %void None %signature  %start = OpLabel
    %i = OpLoad %int %index
    %is_right = OpIEqual %bool %i %second  %x = OpSelect %float %is_right %far %near
    %is_low = OpIEqual %bool %i %third  %y = OpSelect %float %is_low %far %near
    %corner = OpCompositeConstruct %vec4 %x %y %z %w
    OpStore %position %corner
    OpReturn
    OpFunctionEnd)";

  /// colour = colours[y * 16 + x]
  static constexpr const char* fragment_shader = R"(
    OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint Fragment %main "main" %place %colour %colours
    OpExecutionMode %main OriginUpperLeft
    OpDecorate %place BuiltIn FragCoord
    OpDecorate %colour Location 0
    OpDecorate %array ArrayStride 16
    OpDecorate %block Block
    OpMemberDecorate %block 0 Offset 0
    OpMemberDecorate %block 0 NonWritable
    OpDecorate %colours DescriptorSet 0
    OpDecorate %colours Binding 0
    %void = OpTypeVoid  %signature = OpTypeFunction %void
    %int = OpTypeInt 32 1  %float = OpTypeFloat 32  %vec4 = OpTypeVector %float 4
    %array = OpTypeRuntimeArray %vec4  %block = OpTypeStruct %array
    %in = OpTypePointer Input %vec4  %out = OpTypePointer Output %vec4
    %bound = OpTypePointer StorageBuffer %block  %stored = OpTypePointer StorageBuffer %vec4
    %place = OpVariable %in Input  %colour = OpVariable %out Output  %colours = OpVariable %bound StorageBuffer
    %zero = OpConstant %int 0  %side = OpConstant %int 16
    %main = OpFunction %void None %signature  %start = OpLabel
    %centre = OpLoad %vec4 %place
    %across = OpCompositeExtract %float %centre 0  %x = OpConvertFToS %int %across
    %down = OpCompositeExtract %float %centre 1  %y = OpConvertFToS %int %down
    %row = OpIMul %int %y %side  %i = OpIAdd %int %row %x
    %element = OpAccessChain %stored %colours %zero %i  %value = OpLoad %vec4 %element
    OpStore %colour %value
    OpReturn
    OpFunctionEnd)";

  template <typename Handle, typename Request>
  Handle make(const char* create, const char* destroy, const Request& request) {
    Handle handle = nullptr;
    using Create = VkResult(VkDevice, const Request*, const void*, Handle*);
    EXPECT_EQ(reinterpret_cast<Create*>(function(create))(device, &request, nullptr, &handle), VK_SUCCESS)
        << create;
    return keep(destroy, handle);
  }

  template <typename Handle>
  Handle keep(const char* destroy, Handle handle) {
    clean_ups_.emplace_back([=, this] {
      reinterpret_cast<void (*)(VkDevice, Handle, const void*)>(function(destroy))(device, handle, nullptr);
    });
    return handle;
  }

  void listen() {
    const VkDebugUtilsMessengerCreateInfoEXT request{
        VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        nullptr,
        0,
        VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
        [](auto /*severity*/, auto /*types*/, const VkDebugUtilsMessengerCallbackDataEXT* data,
           void* /*user*/) {
          ADD_FAILURE() << data->pMessage;
          return VK_FALSE;
        }};
    VkDebugUtilsMessengerEXT messenger = nullptr;
    RADDLE_VK(*this, vkCreateDebugUtilsMessengerEXT)(adapter.instance, &request, nullptr, &messenger);
    clean_ups_.emplace_back([=, this] {
      RADDLE_VK(*this, vkDestroyDebugUtilsMessengerEXT)(adapter.instance, messenger, nullptr);
    });
  }

  VkDeviceMemory allocate(const VkMemoryRequirements& needs, VkMemoryPropertyFlags wanted) {
    VkPhysicalDeviceMemoryProperties offers;
    RADDLE_VK(*this, vkGetPhysicalDeviceMemoryProperties)(adapter.physical_device, &offers);
    std::uint32_t type = 0;
    while ((needs.memoryTypeBits >> type & 1) == 0 ||
           (offers.memoryTypes[type].propertyFlags & wanted) != wanted)
      ++type;
    const VkMemoryAllocateFlagsInfo flags{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, nullptr,
                                          VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    return make<VkDeviceMemory>(
        "vkAllocateMemory", "vkFreeMemory",
        VkMemoryAllocateInfo{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size, type});
  }

  void set_up_target() {
    image_ = RADDLE_MAKE(Image, VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO, nullptr, 0, VK_IMAGE_TYPE_2D, format,
                         {side, side, 1}, 1, 1, VK_SAMPLE_COUNT_1_BIT, VK_IMAGE_TILING_OPTIMAL,
                         VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT);
    VkMemoryRequirements needs;
    RADDLE_VK(*this, vkGetImageMemoryRequirements)(device, image_, &needs);
    RADDLE_VK(*this, vkBindImageMemory)(device, image_, allocate(needs, 0), 0);
    auto* view = RADDLE_MAKE(ImageView, VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO, nullptr, 0, image_,
                             VK_IMAGE_VIEW_TYPE_2D, format, {}, {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1});
    const VkAttachmentDescription attachment{.format = format,
                                             .samples = VK_SAMPLE_COUNT_1_BIT,
                                             .loadOp = VK_ATTACHMENT_LOAD_OP_DONT_CARE,
                                             .stencilLoadOp = VK_ATTACHMENT_LOAD_OP_DONT_CARE,
                                             .finalLayout = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL};
    const VkAttachmentReference colour{0, VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL};
    const VkSubpassDescription subpass{.colorAttachmentCount = 1, .pColorAttachments = &colour};
    const VkSubpassDependency drawn{0,
                                    VK_SUBPASS_EXTERNAL,
                                    VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT,
                                    VK_PIPELINE_STAGE_TRANSFER_BIT,
                                    VK_ACCESS_COLOR_ATTACHMENT_WRITE_BIT,
                                    VK_ACCESS_TRANSFER_READ_BIT};
    pass_ = RADDLE_MAKE(RenderPass, VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO, nullptr, 0, 1, &attachment, 1,
                        &subpass, 1, &drawn);
    framebuffer_ = RADDLE_MAKE(Framebuffer, VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO, nullptr, 0, pass_, 1,
                               &view, side, side, 1);
    screen_ = create_buffer(side * side * 4, VK_BUFFER_USAGE_TRANSFER_DST_BIT);
  }

  void set_up_pipeline() {
    const auto stage = [&](VkShaderStageFlagBits kind, const char* source) {
      const std::vector<std::uint32_t> words = SpirvTools::find()->assemble(source);
      auto* module = RADDLE_MAKE(ShaderModule, VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                 4 * words.size(), words.data());
      return VkPipelineShaderStageCreateInfo{
          VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0, kind, module, "main"};
    };
    const std::array stages = {stage(VK_SHADER_STAGE_VERTEX_BIT, vertex_shader),
                               stage(VK_SHADER_STAGE_FRAGMENT_BIT, fragment_shader)};
    const VkPipelineVertexInputStateCreateInfo input{
        VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO};
    const VkPipelineInputAssemblyStateCreateInfo assembly{
        VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO, nullptr, 0,
        VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST};
    const VkViewport whole{0, 0, side, side, 0, 1};
    const VkPipelineViewportStateCreateInfo viewport{
        VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, nullptr, 0, 1, &whole, 1, &area};
    const VkPipelineRasterizationStateCreateInfo raster{
        .sType = VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO, .lineWidth = 1};
    const VkPipelineMultisampleStateCreateInfo samples{
        VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO, nullptr, 0, VK_SAMPLE_COUNT_1_BIT};
    const VkPipelineColorBlendAttachmentState opaque{.colorWriteMask = 0xf};
    const VkPipelineColorBlendStateCreateInfo blend{
        .sType = VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
        .attachmentCount = 1,
        .pAttachments = &opaque};
    const VkGraphicsPipelineCreateInfo request{VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
                                               nullptr,
                                               0,
                                               2,
                                               stages.data(),
                                               &input,
                                               &assembly,
                                               nullptr,
                                               &viewport,
                                               &raster,
                                               &samples,
                                               nullptr,
                                               &blend,
                                               nullptr,
                                               layout_,
                                               pass_};
    EXPECT_EQ(RADDLE_VK(*this, vkCreateGraphicsPipelines)(device, nullptr, 1, &request, nullptr, &pipeline_),
              VK_SUCCESS);
    keep("vkDestroyPipeline", pipeline_);
  }

  void set_up() {
    const VkDescriptorSetLayoutBinding binding{0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                               VK_SHADER_STAGE_FRAGMENT_BIT};
    auto* set_layout = RADDLE_MAKE(DescriptorSetLayout, VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                   nullptr, 0, 1, &binding);
    layout_ = RADDLE_MAKE(PipelineLayout, VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1,
                          &set_layout);
    const VkDescriptorPoolSize room{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1};
    auto* sets =
        RADDLE_MAKE(DescriptorPool, VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, 1, &room);
    const VkDescriptorSetAllocateInfo set{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, sets, 1,
                                          &set_layout};
    RADDLE_VK(*this, vkAllocateDescriptorSets)(device, &set, &set_);
    auto* pool = RADDLE_MAKE(CommandPool, VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                             VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT);
    const VkCommandBufferAllocateInfo commands{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool,
                                               VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    RADDLE_VK(*this, vkAllocateCommandBuffers)(device, &commands, &commands_);
    fence = RADDLE_MAKE(Fence, VK_STRUCTURE_TYPE_FENCE_CREATE_INFO);
    set_up_target();
    set_up_pipeline();
  }
#undef RADDLE_MAKE

  std::vector<std::function<void()>> clean_ups_;
  VkImage image_ = nullptr;
  HostBuffer screen_ = {};
  VkRenderPass pass_ = nullptr;
  VkFramebuffer framebuffer_ = nullptr;
  VkPipelineLayout layout_ = nullptr;
  VkPipeline pipeline_ = nullptr;
  VkDescriptorSet set_ = nullptr;
  VkCommandBuffer commands_ = nullptr;
};

}  // namespace raddle
