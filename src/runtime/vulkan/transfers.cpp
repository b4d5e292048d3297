#include "runtime/vulkan/transfers.h"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"

namespace raddle::runtime::vulkan {
namespace {

constexpr std::int64_t segment_bytes = 8 << 20;

Binding after(const Binding& binding, std::int64_t bytes) {
  return {binding.memory, binding.offset + bytes, binding.size};
}
VkDeviceSize offset_in_buffer(const Binding& binding) { return Region::of(binding).offset + binding.offset; }

}  // namespace

void record_copy(const Api& vk, const Binding& destination, const Binding& source, std::int64_t bytes,
                 Record record) {
  if (bytes == 0) return;
  const Region& from = Region::of(source);
  const Region& to = Region::of(destination);
  const VkBufferCopy range = {offset_in_buffer(source), offset_in_buffer(destination),
                              static_cast<VkDeviceSize>(bytes)};
  record(std::array{Access{&from, false}, Access{&to, true}},
         [&](VkCommandBuffer commands) { vk.vkCmdCopyBuffer(commands, from.buffer, to.buffer, 1, &range); });
}

Region Transfers::stage(std::int64_t bytes) {
  context_.require_working();
  if (used_ + bytes > segment_bytes) {
    const std::size_t next = (current_ + 1) % segments_.size();
    queue_.wait(segments_[next].last_use);
    current_ = next;
    used_ = 0;
  }
  Region*& memory = segments_[current_].memory;
  if (memory == nullptr) memory = heap_.allocate_mapped(segment_bytes);
  const std::int64_t offset = std::exchange(used_, used_ + round_up(bytes, 256));
  return {memory->buffer, offset, bytes, memory->address + offset, memory->host + offset};
}

void Transfers::upload(const Binding& destination, const void* source, std::int64_t bytes) {
  const std::lock_guard lock(mutex_);
  for (std::int64_t done = 0; done < bytes; done += segment_bytes) {
    Region piece = stage(std::min(bytes - done, segment_bytes));
    std::memcpy(piece.host, static_cast<const std::byte*>(source) + done, piece.size);
    segments_[current_].last_use = copy(after(destination, done), {&piece}, piece.size);
  }
}

void Transfers::download(void* destination, const Binding& source, std::int64_t bytes,
                         SmallReads::Poll poll) {
  const std::lock_guard lock(mutex_);
  // The device fills one piece while the host empties the one before.
  Region previous;
  Serial previous_serial = 0;
  auto* next_byte = static_cast<std::byte*>(destination);
  const auto collect = [&] {
    if (previous.size == 0) return;
    poll([&] { return queue_.is_done(previous_serial); });
    queue_.wait(previous_serial);
    next_byte = std::copy_n(previous.host, previous.size, next_byte);
  };
  for (std::int64_t done = 0; done < bytes; done += segment_bytes) {
    Region piece = stage(std::min(bytes - done, segment_bytes));
    const Serial serial = segments_[current_].last_use = copy({&piece}, after(source, done), piece.size);
    queue_.submit();
    collect();
    previous = piece;
    previous_serial = serial;
  }
  collect();
}

Serial Transfers::copy(const Binding& destination, const Binding& source, std::int64_t bytes) {
  Serial serial = 0;
  record_copy(context_.vk, destination, source, bytes,
              [&](auto accesses, auto write) { serial = queue_.record(accesses, write); });
  return serial;
}

void Transfers::fill(const Binding& destination, std::uint8_t byte, std::int64_t bytes) {
  // Vulkan fills whole words, so the bytes at either end are uploaded.
  constexpr std::int64_t word = 4;
  const std::array<std::uint8_t, word> pattern = {byte, byte, byte, byte};
  const std::int64_t head = std::min(bytes, -destination.offset & (word - 1));
  const std::int64_t middle = (bytes - head) / word * word;
  upload(destination, pattern.data(), head);
  upload(after(destination, head + middle), pattern.data(), bytes - head - middle);
  if (middle == 0) return;
  const Region& to = Region::of(destination);
  queue_.record(std::array{Access{&to, true}}, [&](VkCommandBuffer commands) {
    context_.vk.vkCmdFillBuffer(commands, to.buffer, offset_in_buffer(destination) + head, middle,
                                byte * 0x01010101U);
  });
}

}  // namespace raddle::runtime::vulkan
