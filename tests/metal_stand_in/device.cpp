#include "metal_stand_in/device.h"

#include <algorithm>
#include <cstdlib>

#include "metal_stand_in/foundation.h"

namespace metal_stand_in {
namespace {

constexpr UInteger max_buffer_length = UInteger{4} << 30;
constexpr int guard_bytes = 256;
constexpr std::byte guard{0xa5};

}  // namespace

Buffer::Buffer(std::shared_ptr<Device> device, UInteger length)
    : device_(std::move(device)),
      length_(length),
      block_(static_cast<std::byte*>(std::calloc(length + 2 * guard_bytes, 1))) {
  static std::uint64_t next_address = std::uint64_t{1} << 60;
  gpu_address_ = next_address += 2 * max_buffer_length;
  device_->allocated_bytes += length;
  for (std::byte* start : {block_, contents() + length}) std::fill_n(start, guard_bytes, guard);
}

Buffer::~Buffer() {
  check_guards();
  device_->allocated_bytes -= length_;
  std::free(block_);
}

std::byte* Buffer::contents() const { return block_ + guard_bytes; }

void Buffer::check_guards() const {
  for (const std::byte* start : {block_, contents() + length_})
    require(std::count(start, start + guard_bytes, guard) == guard_bytes, "a write went outside its buffer");
}

void define_device() {
  define("name", [](Device& /*self*/) { return string("Stand-in GPU"); });
  define("supportsFamily:", [](Device& /*self*/, long family) {
    return family == 5001 || (family > 1000 && family <= 1000 + settings().apple_family);
  });
  define("recommendedMaxWorkingSetSize", [](Device& /*self*/) { return settings().working_set_bytes; });
  define("currentAllocatedSize", [](Device& self) { return self.allocated_bytes; });
  define("maxBufferLength", [](Device& /*self*/) { return max_buffer_length; });
  define("maxThreadgroupMemoryLength", [](Device& /*self*/) { return max_threadgroup_bytes; });
  define("newBufferWithLength:options:", [](Device& self, UInteger length, UInteger options) {
    require(length > 0 && length <= max_buffer_length, "a buffer's length is out of range");
    require(options == 0, "only shared, tracked buffers are modelled");
    return owned(std::make_shared<Buffer>(std::static_pointer_cast<Device>(self.shared_from_this()), length));
  });
  define("contents", [](Buffer& self) { return self.contents(); });
  define(
      "gpuAddress", [](Buffer& self) { return self.gpu_address(); }, 13);
}

STAND_IN_EXPORT Id MTLCopyAllDevices() {
  const auto lock = enter();
  const auto all = std::make_shared<Array>();
  for (int i = 0; i < settings().devices; ++i) all->elements.push_back(std::make_shared<Device>());
  return owned(all);
}

}  // namespace metal_stand_in
