#include "render/swapchain.h"

#include <algorithm>

namespace examples::qview {

Swapchain::Swapchain(const Gpu& gpu) : gpu_(gpu) {
  acquired_ = gpu.create(cleanup_, vkCreateFence, vkDestroyFence, {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO});
}

void Swapchain::rebuild(VkExtent2D window) {
  sized_.run();
  VkSurfaceCapabilitiesKHR offered;
  check(vkGetPhysicalDeviceSurfaceCapabilitiesKHR(gpu_.adapter, gpu_.surface, &offered),
        "describe the window");
  const auto formats =
      list_of<VkSurfaceFormatKHR>(vkGetPhysicalDeviceSurfaceFormatsKHR, gpu_.adapter, gpu_.surface);
  // The canvas's colours are already sRGB, so the copy must not convert them.
  const auto format = std::ranges::find_if(formats, [](VkSurfaceFormatKHR candidate) {
    return candidate.format == VK_FORMAT_B8G8R8A8_UNORM || candidate.format == VK_FORMAT_R8G8B8A8_UNORM;
  });
  if (format == formats.end()) fail("the window takes no 8-bit colours");
  window_ = window;
  extent_ = {std::clamp(window.width, offered.minImageExtent.width, offered.maxImageExtent.width),
             std::clamp(window.height, offered.minImageExtent.height, offered.maxImageExtent.height)};
  const VkCompositeAlphaFlagsKHR alphas = offered.supportedCompositeAlpha;
  handle_ = gpu_.create(sized_, vkCreateSwapchainKHR, vkDestroySwapchainKHR,
                        {.sType = VK_STRUCTURE_TYPE_SWAPCHAIN_CREATE_INFO_KHR,
                         .surface = gpu_.surface,
                         .minImageCount = offered.minImageCount,
                         .imageFormat = format->format,
                         .imageColorSpace = format->colorSpace,
                         .imageExtent = extent_,
                         .imageArrayLayers = 1,
                         .imageUsage = VK_IMAGE_USAGE_TRANSFER_DST_BIT,
                         .preTransform = offered.currentTransform,
                         .compositeAlpha = static_cast<VkCompositeAlphaFlagBitsKHR>(alphas & -alphas),
                         .presentMode = VK_PRESENT_MODE_FIFO_KHR,
                         .clipped = VK_TRUE});
  sized_.add([queue = gpu_.queue] { vkQueueWaitIdle(queue); });
  images_ = list_of<VkImage>(vkGetSwapchainImagesKHR, gpu_.device, handle_);
}

void Swapchain::record_copy(VkCommandBuffer commands, VkImage from, VkImage to) const {
  const auto change_layout = [&](VkImageLayout before, VkImageLayout after) {
    const VkImageMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                          .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                          .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                          .oldLayout = before,
                                          .newLayout = after,
                                          .image = to,
                                          .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0,
                         nullptr, 0, nullptr, 1, &barrier);
  };
  const VkImageSubresourceLayers colour = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};
  const VkOffset3D corner = {static_cast<int>(extent_.width), static_cast<int>(extent_.height), 1};
  const VkImageBlit whole = {colour, {{}, corner}, colour, {{}, corner}};
  change_layout(VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
  vkCmdBlitImage(commands, from, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL, to,
                 VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, 1, &whole, VK_FILTER_NEAREST);
  change_layout(VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, VK_IMAGE_LAYOUT_PRESENT_SRC_KHR);
}

bool Swapchain::show(Canvas& canvas, const ImDrawData& frame, const Leases& leases, VkExtent2D window) {
  if (window.width != window_.width || window.height != window_.height) rebuild(window);
  std::uint32_t index = 0;
  VkResult result =
      vkAcquireNextImageKHR(gpu_.device, handle_, UINT64_MAX, VK_NULL_HANDLE, acquired_, &index);
  if (result >= 0) {
    // The host waits for each part of a frame, so they need no semaphores.
    gpu_.wait_for(acquired_);
    canvas.draw(frame, leases, extent_, [&](VkCommandBuffer commands, VkImage image) {
      record_copy(commands, image, images_[index]);
    });
    const VkPresentInfoKHR present = {.sType = VK_STRUCTURE_TYPE_PRESENT_INFO_KHR,
                                      .swapchainCount = 1,
                                      .pSwapchains = &handle_,
                                      .pImageIndices = &index};
    result = vkQueuePresentKHR(gpu_.queue, &present);
  }
  if (result != VK_SUCCESS) window_ = {};
  if (result != VK_ERROR_OUT_OF_DATE_KHR) check(result, "show a frame");
  return result >= 0;
}

}  // namespace examples::qview
