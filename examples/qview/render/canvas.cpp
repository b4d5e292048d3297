#include "render/canvas.h"

#include <algorithm>
#include <cstring>

#include "render/paint.h"

namespace examples::qview {

Canvas::Canvas(const Gpu& gpu)
    : gpu_(gpu),
      pipeline_(gpu),
      atlas_(gpu, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT),
      vertices_(gpu, VK_BUFFER_USAGE_VERTEX_BUFFER_BIT),
      indices_(gpu, VK_BUFFER_USAGE_INDEX_BUFFER_BIT),
      pixels_(gpu, VK_BUFFER_USAGE_TRANSFER_DST_BIT) {
  ImGuiIO& io = ImGui::GetIO();
  io.BackendFlags |= ImGuiBackendFlags_RendererHasVtxOffset;
  unsigned char* coverage = nullptr;
  io.Fonts->GetTexDataAsAlpha8(&coverage, &atlas_size_[0], &atlas_size_[1]);
  io.Fonts->SetTexID(texture_of(Paint::font));
  const std::size_t bytes = atlas_size_[0] * atlas_size_[1];
  std::memcpy(atlas_.reserve(bytes), coverage, bytes);

  const VkCommandBufferAllocateInfo wanted = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = gpu.create(cleanup_, vkCreateCommandPool, vkDestroyCommandPool,
                                {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                 .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                 .queueFamilyIndex = gpu.family}),
      .commandBufferCount = 1};
  check(vkAllocateCommandBuffers(gpu.device, &wanted, &commands_), "allocate commands");
  finished_ = gpu.create(cleanup_, vkCreateFence, vkDestroyFence, {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO});
}

void Canvas::resize(VkExtent2D extent) {
  if (extent.width == extent_.width && extent.height == extent_.height) return;
  sized_.run();
  extent_ = extent;
  image_ = gpu_.create(sized_, vkCreateImage, vkDestroyImage,
                       {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                        .imageType = VK_IMAGE_TYPE_2D,
                        .format = Pipeline::format,
                        .extent = {extent.width, extent.height, 1},
                        .mipLevels = 1,
                        .arrayLayers = 1,
                        .samples = VK_SAMPLE_COUNT_1_BIT,
                        .usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT});
  VkMemoryRequirements needs;
  vkGetImageMemoryRequirements(gpu_.device, image_, &needs);
  check(vkBindImageMemory(gpu_.device, image_,
                          gpu_.allocate(sized_, needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT), 0),
        "bind an image");
  VkImageView view = gpu_.create(sized_, vkCreateImageView, vkDestroyImageView,
                                 {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                  .image = image_,
                                  .viewType = VK_IMAGE_VIEW_TYPE_2D,
                                  .format = Pipeline::format,
                                  .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}});
  framebuffer_ = gpu_.create(sized_, vkCreateFramebuffer, vkDestroyFramebuffer,
                             {.sType = VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO,
                              .renderPass = pipeline_.pass,
                              .attachmentCount = 1,
                              .pAttachments = &view,
                              .width = extent.width,
                              .height = extent.height,
                              .layers = 1});
}

void Canvas::bind(const Leases& leases) const {
  const std::array<VkDescriptorBufferInfo, Pipeline::buffers> buffers = {
      {{atlas_.handle(), 0, VK_WHOLE_SIZE}, leases.amplitudes.binding(), leases.shown.binding()}};
  const VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                      .dstSet = pipeline_.descriptors,
                                      .descriptorCount = buffers.size(),
                                      .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                      .pBufferInfo = buffers.data()};
  vkUpdateDescriptorSets(gpu_.device, 1, &write, 0, nullptr);
  vkCmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline_.handle);
  vkCmdBindDescriptorSets(commands_, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline_.layout, 0, 1,
                          &pipeline_.descriptors, 0, nullptr);
}

void Canvas::record_triangles(const ImDrawData& frame, float largest) {
  auto* vertices = reinterpret_cast<ImDrawVert*>(vertices_.reserve(frame.TotalVtxCount * sizeof(ImDrawVert)));
  auto* indices = reinterpret_cast<ImDrawIdx*>(indices_.reserve(frame.TotalIdxCount * sizeof(ImDrawIdx)));
  const VkDeviceSize start = 0;
  vkCmdBindVertexBuffers(commands_, 0, 1, &vertices_.handle(), &start);
  vkCmdBindIndexBuffer(commands_, indices_.handle(), 0,
                       sizeof(ImDrawIdx) == 2 ? VK_INDEX_TYPE_UINT16 : VK_INDEX_TYPE_UINT32);
  const VkViewport whole = {0, 0, static_cast<float>(extent_.width), static_cast<float>(extent_.height),
                            0, 1};
  vkCmdSetViewport(commands_, 0, 1, &whole);
  const auto pixel = [&](float x, float y) {
    return VkOffset2D{static_cast<int>(std::clamp(x / frame.DisplaySize.x, 0.0F, 1.0F) * whole.width),
                      static_cast<int>(std::clamp(y / frame.DisplaySize.y, 0.0F, 1.0F) * whole.height)};
  };

  int first_vertex = 0;
  int first_index = 0;
  for (int at = 0; at < frame.CmdListsCount; ++at) {
    const ImDrawList& list = *frame.CmdLists[at];
    std::ranges::copy(list.VtxBuffer, vertices + first_vertex);
    std::ranges::copy(list.IdxBuffer, indices + first_index);
    for (const ImDrawCmd& command : list.CmdBuffer) {
      const VkOffset2D low = pixel(command.ClipRect.x, command.ClipRect.y);
      const VkOffset2D high = pixel(command.ClipRect.z, command.ClipRect.w);
      if (high.x <= low.x || high.y <= low.y) continue;
      const VkRect2D clip = {
          low, {static_cast<std::uint32_t>(high.x - low.x), static_cast<std::uint32_t>(high.y - low.y)}};
      const auto paint = static_cast<std::int32_t>((std::uintptr_t)command.GetTexID());
      const FrameConstants constants = {
          {frame.DisplaySize.x, frame.DisplaySize.y}, atlas_size_, paint, largest};
      vkCmdSetScissor(commands_, 0, 1, &clip);
      vkCmdPushConstants(commands_, pipeline_.layout, Pipeline::stages, 0, sizeof(constants), &constants);
      vkCmdDrawIndexed(commands_, command.ElemCount, 1, first_index + command.IdxOffset,
                       first_vertex + command.VtxOffset, 0);
    }
    first_vertex += list.VtxBuffer.Size;
    first_index += list.IdxBuffer.Size;
  }
}

void Canvas::draw(const ImDrawData& frame, const Leases& leases, VkExtent2D extent, const CopyOut& copy_out) {
  resize(extent);
  const VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vkBeginCommandBuffer(commands_, &begin), "begin a frame");
  const VkClearValue black = {{{0, 0, 0, 1}}};
  const VkRenderPassBeginInfo pass = {.sType = VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO,
                                      .renderPass = pipeline_.pass,
                                      .framebuffer = framebuffer_,
                                      .renderArea = {{}, extent},
                                      .clearValueCount = 1,
                                      .pClearValues = &black};
  vkCmdBeginRenderPass(commands_, &pass, VK_SUBPASS_CONTENTS_INLINE);
  bind(leases);
  record_triangles(frame, leases.largest);
  vkCmdEndRenderPass(commands_);
  copy_out(commands_, image_);
  check(vkEndCommandBuffer(commands_), "end a frame");
  rd::vulkan::submit_read(gpu_.tensors, std::vector{commands_}, {leases.amplitudes, leases.shown}, finished_);
  gpu_.wait_for(finished_);
}

std::span<const std::byte> Canvas::draw_to_host(const ImDrawData& frame, const Leases& leases,
                                                VkExtent2D extent) {
  const std::size_t bytes = std::size_t{4} * extent.width * extent.height;
  const std::byte* pixels = pixels_.reserve(bytes);
  draw(frame, leases, extent, [&](VkCommandBuffer commands, VkImage image) {
    const VkBufferImageCopy whole = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                     .imageExtent = {extent.width, extent.height, 1}};
    vkCmdCopyImageToBuffer(commands, image, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL, pixels_.handle(), 1,
                           &whole);
    const VkMemoryBarrier to_host = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_TRANSFER_WRITE_BIT,
                                     VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &to_host,
                         0, nullptr, 0, nullptr);
  });
  return {pixels, bytes};
}

}  // namespace examples::qview
