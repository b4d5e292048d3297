#include "runtime/vulkan/replays.h"

#include <algorithm>

#include "core/fail.h"
#include "runtime/command_list.h"
#include "runtime/vulkan/session.h"

namespace raddle::runtime::vulkan {

class Replays::Reusable final : public Replay, private Commands {
 public:
  explicit Reusable(Replays& home)
      : home_(home),
        session_(home.session_),
        buffer_(home.take_empty_buffer()),
        barriers_(session_.context.vk) {}
  Reusable(const Reusable&) = delete;
  Reusable& operator=(const Reusable&) = delete;
  ~Reusable() override {
    const std::lock_guard lock(home_.mutex_);
    home_.spares_.push_back(buffer_);
  }

  void write(const CommandList& commands) {
    Context& context = session_.context;
    const VkCommandBufferInheritanceInfo inherited{};
    const VkCommandBufferBeginInfo begin{.flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
                                         .pInheritanceInfo = &inherited};
    context.check(context.vk.vkBeginCommandBuffer(buffer_.commands, &begin), "begin a command buffer");
    barriers_.add(buffer_.commands, own_stages, own_stages);
    commands.play(*this);
    context.check(context.vk.vkEndCommandBuffer(buffer_.commands), "end a command buffer");
  }

  void launch() override {
    buffer_.last_use = session_.queue.record_alone([&](VkCommandBuffer batch) {
      session_.context.vk.vkCmdExecuteCommands(batch, 1, &buffer_.commands);
    });
    if (is_urgent_) session_.queue.submit();
  }

 private:
  void launch(const Executable& executable, const Launch& launch) override {
    session_.launch(static_cast<const Pipeline&>(executable), launch,
                    [&](auto accesses, auto command) { add(accesses, command); });
  }
  void copy(const Binding& destination, const Binding& source, std::int64_t bytes) override {
    record_copy(session_.context.vk, destination, source, bytes,
                [&](auto accesses, auto command) { add(accesses, command); });
  }
  void fill(const Binding& /*destination*/, std::uint8_t /*byte*/, std::int64_t /*bytes*/) override {
    fail<DeviceError>("vulkan: a fill may need an upload, so it cannot be replayed.");
  }

  void add(std::span<const Access> accesses, FunctionRef<void(VkCommandBuffer)> command) {
    barriers_.admit(buffer_.commands, accesses);
    command(buffer_.commands);
    is_urgent_ |= touches_foreign_memory(accesses);
  }

  Replays& home_;
  Session& session_;
  Buffer buffer_;
  Barriers barriers_;
  bool is_urgent_ = false;
};

Replays::Buffer Replays::take_empty_buffer() {
  Context& context = session_.context;
  const Api& vk = context.vk;
  context.require_working();
  const std::lock_guard lock(mutex_);
  const auto idle = std::find_if(spares_.begin(), spares_.end(),
                                 [&](const Buffer& spare) { return session_.queue.is_done(spare.last_use); });
  if (idle != spares_.end()) {
    const Buffer buffer = *idle;
    spares_.erase(idle);
    context.check(vk.vkResetCommandPool(context.device, buffer.pool, 0), "reset a command pool");
    return buffer;
  }
  const VkCommandPoolCreateInfo pool{.queueFamilyIndex = context.card.queue_family};
  Buffer buffer{context.create<VkCommandPool>(vk.vkCreateCommandPool, vk.vkDestroyCommandPool, pool,
                                              "create a command pool")};
  const VkCommandBufferAllocateInfo request{
      .commandPool = buffer.pool, .level = VK_COMMAND_BUFFER_LEVEL_SECONDARY, .commandBufferCount = 1};
  context.check(vk.vkAllocateCommandBuffers(context.device, &request, &buffer.commands),
                "allocate a command buffer");
  return buffer;
}

std::unique_ptr<Replay> Replays::prepare(const CommandList& commands) {
  auto replay = std::make_unique<Reusable>(*this);
  replay->write(commands);
  return replay;
}

}  // namespace raddle::runtime::vulkan
