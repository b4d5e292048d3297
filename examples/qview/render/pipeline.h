#pragma once

#include <array>

#include "render/gpu.h"

namespace examples::qview {

/// The shaders' push constants.
struct FrameConstants {
  std::array<float, 2> size;
  std::array<std::int32_t, 2> atlas_size;
  std::int32_t paint;
  float largest;
};

/// Draws Dear ImGui's triangles into an image, and leaves that ready to be copied.
class Pipeline {
 public:
  static constexpr VkFormat format = VK_FORMAT_R8G8B8A8_UNORM;
  static constexpr VkShaderStageFlags stages = VK_SHADER_STAGE_VERTEX_BIT | VK_SHADER_STAGE_FRAGMENT_BIT;
  static constexpr std::uint32_t buffers = 3;

  explicit Pipeline(const Gpu& gpu);

  VkRenderPass pass = {};
  VkPipelineLayout layout = {};
  VkPipeline handle = {};
  VkDescriptorSet descriptors = {};

 private:
  void make_pass(const Gpu& gpu);
  void make_layout(const Gpu& gpu);
  void make_pipeline(const Gpu& gpu);

  Cleanup cleanup_;
};

}  // namespace examples::qview
