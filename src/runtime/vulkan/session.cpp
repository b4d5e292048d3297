#include "runtime/vulkan/session.h"

#include <algorithm>
#include <cstring>

#include "core/counters.h"
#include "core/fail.h"

namespace raddle::runtime::vulkan {
namespace {

using Header = codegen::ArgumentLayout::Header;

/// The most that `vkCmdUpdateBuffer` takes.
constexpr int overflow_bytes = 64 << 10;

class Stream final : public CommandStream, public SmallReads {
 public:
  explicit Stream(Session& session) : session_(session) {}

  void launch(const Executable& executable, const Launch& launch) override {
    session_.launch(static_cast<const Pipeline&>(executable), launch,
                    [&](auto accesses, auto write) { session_.queue.record(accesses, write); });
  }
  void upload(const Binding& destination, const void* source, std::int64_t bytes) override {
    session_.transfers.upload(destination, source, bytes);
    counters.bytes_copied += bytes;
  }
  void download(void* destination, const Binding& source, std::int64_t bytes) override {
    read(destination, source, bytes, [](auto /*is_done*/) {});
  }
  /// Takes any size.
  void read(void* destination, const Binding& source, std::int64_t bytes, Poll poll) override {
    session_.transfers.download(destination, source, bytes, poll);
    counters.bytes_copied += bytes;
  }
  void copy(const Binding& destination, const Binding& source, std::int64_t bytes) override {
    session_.transfers.copy(destination, source, bytes);
    counters.bytes_copied += bytes;
  }
  void fill(const Binding& destination, std::uint8_t byte, std::int64_t bytes) override {
    session_.transfers.fill(destination, byte, bytes);
  }
  std::unique_ptr<Replay> prepare(const CommandList& commands) override {
    return session_.replays.prepare(commands);
  }

  std::unique_ptr<Marker> record(bool timed) override {
    return timed ? session_.markers.timed() : session_.markers.at(session_.queue.latest());
  }
  void wait(const Marker& marker) override {
    if (!session_.markers.owns(marker)) marker.synchronize();
  }
  void submit() override { session_.queue.submit_unless_busy(); }
  void synchronize() override { session_.queue.finish(); }

 private:
  Session& session_;
};

}  // namespace

std::unique_ptr<CommandStream> Session::create_stream() { return std::make_unique<Stream>(*this); }

const Region& Session::overflow() {
  std::call_once(has_overflow_, [&] {
    overflow_ = heap.allocate(overflow_bytes);
    if (overflow_ == nullptr) fail<MemoryError>("vulkan: out of memory for a kernel's arguments.");
  });
  return *overflow_;
}

void Session::launch(const Pipeline& pipeline, const Launch& launch, Record record) {
  constexpr std::int64_t most_groups = std::int64_t{1} << 32;
  const codegen::ArgumentLayout& arguments = pipeline.arguments;
  const int spilled = arguments.total_bytes - arguments.pushed_bytes;
  if (launch.groups > most_groups || spilled > overflow_bytes) {
    fail<DeviceError>("vulkan: {} workgroups with {} bytes of arguments are more than one launch takes.",
                      launch.groups, arguments.total_bytes);
  }
  if (launch.groups == 0) return;

  thread_local std::vector<std::byte> bytes;
  thread_local std::vector<Access> accesses;
  bytes.resize(arguments.total_bytes);
  accesses.clear();
  for (const codegen::ArgumentLayout::Slot& slot : arguments.slots) {
    std::uint64_t value = slot.is_binding ? 0 : launch.scalars[slot.index];
    if (slot.is_binding && launch.bindings[slot.index].memory != nullptr) {
      const Binding& binding = launch.bindings[slot.index];
      value = Region::of(binding).address + binding.offset;
      accesses.push_back({&Region::of(binding), slot.is_written});
    }
    std::memcpy(&bytes[slot.offset], &value, slot.bytes);
  }
  Header header;
  if (spilled > 0) {
    header.overflow = overflow().address;
    accesses.push_back({overflow_, true});
  }

  const Api& vk = context.vk;
  record(accesses, [&](VkCommandBuffer commands) {
    if (spilled > 0) {
      vk.vkCmdUpdateBuffer(commands, overflow_->buffer, overflow_->offset, spilled,
                           &bytes[arguments.pushed_bytes]);
      const VkMemoryBarrier written{.srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                    .dstAccessMask = VK_ACCESS_SHADER_READ_BIT};
      vk.vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                              0, 1, &written, 0, nullptr, 0, nullptr);
    }
    vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle);
    const std::int64_t widest = context.card.limits.maxComputeWorkGroupCount[0];
    for (std::int64_t first = 0; first < launch.groups; first += widest) {
      header.first_group = static_cast<std::uint32_t>(first);
      std::memcpy(bytes.data(), &header, sizeof header);
      vk.vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, arguments.pushed_bytes,
                            bytes.data());
      vk.vkCmdDispatch(commands, std::min(widest, launch.groups - first), 1, 1);
    }
  });
}

void Session::release() noexcept {
  queue.finish_quietly();
  context.release();
  heap.release();
}

}  // namespace raddle::runtime::vulkan
