#pragma once

#include <imgui.h>
#include <raddle/vulkan.h>

#include "render/pipeline.h"

namespace examples::qview {

/// The tensors that the bars and the discs are drawn from.
struct Leases {
  rd::vulkan::Lease amplitudes;
  rd::vulkan::Lease shown;  ///< The indices of those to draw.
  float largest;            ///< The magnitude that fills a bar.
};

/// An image that frames are drawn into, one at a time.
class Canvas {
 public:
  /// Records a copy of the finished image, which is in the transfer-source layout.
  using CopyOut = std::function<void(VkCommandBuffer, VkImage)>;

  /// Takes the fonts of Dear ImGui's context.
  explicit Canvas(const Gpu& gpu);

  /// Returns once the frame and its copy are done.
  void draw(const ImDrawData& frame, const Leases& leases, VkExtent2D extent, const CopyOut& copy_out);
  /// Draws, and gives rows of red, green, blue and alpha bytes.
  std::span<const std::byte> draw_to_host(const ImDrawData& frame, const Leases& leases, VkExtent2D extent);

 private:
  void resize(VkExtent2D extent);
  void bind(const Leases& leases) const;
  void record_triangles(const ImDrawData& frame, float largest);

  const Gpu& gpu_;
  Pipeline pipeline_;
  HostBuffer atlas_;
  HostBuffer vertices_;
  HostBuffer indices_;
  HostBuffer pixels_;
  std::array<std::int32_t, 2> atlas_size_ = {};
  VkExtent2D extent_ = {};
  VkImage image_ = {};
  VkFramebuffer framebuffer_ = {};
  VkCommandBuffer commands_ = {};
  VkFence finished_ = {};
  Cleanup cleanup_;
  Cleanup sized_;
};

}  // namespace examples::qview
