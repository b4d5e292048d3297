#include "runtime/webgpu/bind_groups.h"

#include <algorithm>

namespace raddle::runtime::webgpu {
namespace {

constexpr int slot_bits = 12;

std::size_t slot_of(const Pipeline& pipeline, std::span<Buffer* const> buffers) {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  std::uint64_t hash = reinterpret_cast<std::uintptr_t>(&pipeline) * golden_ratio;
  for (const Buffer* buffer : buffers)
    hash = (hash ^ (hash >> 32) ^ reinterpret_cast<std::uintptr_t>(buffer)) * golden_ratio;
  return hash >> (64 - slot_bits);
}

}  // namespace

BindGroups::BindGroups(Context& context, const Buffer& arguments)
    : context_(context), arguments_(arguments), slots_(1 << slot_bits) {}

BindGroupHandle BindGroups::find(const Pipeline& pipeline, std::span<Buffer* const> buffers) {
  // Making a new group is the only way to learn that a renderer has destroyed its buffer.
  if (std::any_of(buffers.begin(), buffers.end(), [](const Buffer* buffer) { return buffer->is_foreign; }))
    return dropped_.emplace_back(create(pipeline, buffers)).get();

  Slot& slot = slots_[slot_of(pipeline, buffers)];
  if (slot.pipeline != &pipeline || !std::ranges::equal(slot.buffers, buffers)) {
    drop(slot);
    slot.buffers.assign(buffers.begin(), buffers.end());
    slot.group = create(pipeline, buffers);
    slot.pipeline = &pipeline;
  }
  return slot.group.get();
}

void BindGroups::forget(const Buffer& buffer) {
  for (Slot& slot : slots_) {
    if (std::find(slot.buffers.begin(), slot.buffers.end(), &buffer) != slot.buffers.end()) drop(slot);
  }
}

void BindGroups::drop(Slot& slot) {
  slot.pipeline = nullptr;
  slot.buffers.clear();
  if (slot.group) dropped_.push_back(std::move(slot.group));
}

Owned<BindGroupHandle> BindGroups::create(const Pipeline& pipeline, std::span<Buffer* const> buffers) {
  std::vector<BindGroupEntry> entries;
  const auto add = [&](const Buffer& buffer, std::int64_t offset, std::int64_t bytes) {
    entries.push_back({.binding = static_cast<std::uint32_t>(entries.size()),
                       .buffer = buffer.handle.get(),
                       .offset = static_cast<std::uint64_t>(offset),
                       .size = static_cast<std::uint64_t>(bytes)});
  };
  add(arguments_, 0, pipeline.argument_bytes);
  const std::int64_t window = context_.window_bytes();
  for (const Buffer* buffer : buffers) {
    // wgpu-native cannot say whether a buffer is mapped, and ends the process if work on one is submitted.
    if (buffer->is_foreign) context_.attempt([&] { api().unmap(buffer->handle.get()); });
    for (std::int64_t offset = 0; offset < buffer->size; offset += window)
      add(*buffer, offset, std::min(window, buffer->size - offset));
  }
  const BindGroupDescriptor descriptor{
      .layout = pipeline.layout.get(), .entry_count = entries.size(), .entries = entries.data()};
  Owned<BindGroupHandle> group;
  context_.check("bind buffers", [&] { group.reset(api().create_group(context_.device(), &descriptor)); });
  return group;
}

}  // namespace raddle::runtime::webgpu
