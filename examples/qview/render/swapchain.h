#pragma once

#include "render/canvas.h"

namespace examples::qview {

/// Puts a canvas's frames on the GPU's surface.
class Swapchain {
 public:
  explicit Swapchain(const Gpu& gpu);

  /// False if the frame was dropped, as when the window changes size.
  bool show(Canvas& canvas, const ImDrawData& frame, const Leases& leases, VkExtent2D window);

 private:
  void rebuild(VkExtent2D window);
  void record_copy(VkCommandBuffer commands, VkImage from, VkImage to) const;

  const Gpu& gpu_;
  VkFence acquired_ = {};
  VkSwapchainKHR handle_ = {};
  VkExtent2D window_ = {};  ///< What it was made for. Empty if it is out of date.
  VkExtent2D extent_ = {};
  std::vector<VkImage> images_;
  Cleanup cleanup_;
  Cleanup sized_;
};

}  // namespace examples::qview
