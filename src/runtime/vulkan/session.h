#pragma once

#include "runtime/vulkan/markers.h"
#include "runtime/vulkan/pipeline.h"
#include "runtime/vulkan/replays.h"
#include "runtime/vulkan/transfers.h"

namespace raddle::runtime::vulkan {

/// All that Raddle keeps on an open device.
struct Session {
  Session(const Api& instance, const Card& card, const DeviceHandles& handles)
      : context(instance, card, handles) {}

  /// The streams of a device share its queue, so each is in order with all the others too.
  std::unique_ptr<CommandStream> create_stream();
  void launch(const Pipeline& pipeline, const Launch& launch, Record record);
  /// Waits for the device, and destroys everything that was made on it.
  void release() noexcept;

  Context context;
  Heap heap{context};
  Queue queue{context};
  Transfers transfers{context, heap, queue};
  Markers markers{context, queue};
  Replays replays{*this};
  VkPipelineLayout layout = create_pipeline_layout(context);

 private:
  /// Where the arguments go that are too many to push.
  const Region& overflow();

  std::once_flag has_overflow_;
  Region* overflow_ = nullptr;
};

}  // namespace raddle::runtime::vulkan
