// Compute and blit encoders, with the rules that Metal's reference gives for macOS.

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "metal_stand_in/device.h"
#include "metal_stand_in/queue.h"

namespace metal_stand_in {
namespace {

struct Size {
  UInteger width, height, depth;
};
struct Range {
  UInteger location, length;
};

struct Encoder : Object {
  ~Encoder() override { require(!buffer, "an encoder was released without endEncoding"); }

  void add(std::function<void()> command) const {
    require(buffer != nullptr, "an encoder was used after endEncoding");
    buffer->commands.push_back(std::move(command));
  }

  std::shared_ptr<CommandBuffer> buffer;
};

struct BlitEncoder final : Encoder {};

struct ComputeEncoder final : Encoder {
  std::shared_ptr<PipelineState> pipeline;
  std::vector<std::uint64_t> words;
  UInteger threadgroup_bytes = 0;
  /// By GPU address. Nothing promises that these are retained.
  std::map<std::uint64_t, std::weak_ptr<Buffer>> resident;
};

struct Dispatch {
  void operator()() const {
    alignas(16) static std::array<std::byte, max_threadgroup_bytes + 256> memory;
    constexpr std::byte poison{0xff};
    for (const auto& buffer : buffers) require(!buffer.expired(), "a buffer was freed before its kernel ran");
    counts().threadgroups += static_cast<std::int64_t>(groups);
    if (pipeline->shader->entry == nullptr) return;
    for (UInteger group = 0; group < groups; ++group) {
      std::fill_n(memory.data(), threadgroup_bytes + 256, poison);
      run_threadgroup(pipeline->shader->entry, words.data(), memory.data(), group, threads);
      require(std::count(&memory[threadgroup_bytes], &memory[threadgroup_bytes] + 256, poison) == 256,
              "a write went outside threadgroup memory");
    }
    for (const auto& buffer : buffers) buffer.lock()->check_guards();
  }

  std::shared_ptr<PipelineState> pipeline;
  std::vector<std::uint64_t> words;
  UInteger threadgroup_bytes;
  UInteger groups;
  int threads;
  std::vector<std::weak_ptr<Buffer>> buffers = {};
};

void dispatch(const ComputeEncoder& self, Size groups, Size threads) {
  require(self.pipeline != nullptr, "a dispatch has no pipeline");
  const Shader& shader = *self.pipeline->shader;
  require(groups.height * groups.depth * threads.height * threads.depth == 1, "only one axis is modelled");
  require(threads.width > 0 && threads.width <= self.pipeline->max_threads,
          "a threadgroup's size is out of range");
  require(groups.width > 0 && groups.width * threads.width < UInteger{1} << 32,
          "a grid's size is out of range");
  require(self.words.size() >= shader.is_pointer.size(), "buffer 0 is shorter than its structure");
  require(self.threadgroup_bytes > 0 || !shader.has_threadgroup_memory, "threadgroup memory 0 is missing");
  Dispatch command = {self.pipeline, self.words, self.threadgroup_bytes, groups.width,
                      static_cast<int>(threads.width)};
  for (std::size_t i = 0; i < shader.is_pointer.size(); ++i) {
    std::uint64_t& address = command.words[i];
    if (!shader.is_pointer[i] || address == 0) continue;
    const auto above = self.resident.upper_bound(address);
    const auto buffer = above != self.resident.begin() ? std::prev(above)->second.lock() : nullptr;
    require(buffer && address - buffer->gpu_address() <= buffer->length(),
            "an address is in no resident buffer");
    address = reinterpret_cast<std::uintptr_t>(buffer->contents() + (address - buffer->gpu_address()));
    command.buffers.push_back(buffer);
  }
  self.add(std::move(command));
}

template <typename Kind>
Id open_encoder(CommandBuffer& buffer) {
  buffer.require_free();
  buffer.has_encoder = true;
  const auto encoder = std::make_shared<Kind>();
  encoder->buffer = std::static_pointer_cast<CommandBuffer>(buffer.shared_from_this());
  return autoreleased(encoder);
}

std::shared_ptr<Buffer> blit_operand(Id id, UInteger offset, UInteger length) {
  std::shared_ptr<Buffer> buffer = find<Buffer>(id);
  require(offset % 4 == 0 && length % 4 == 0 && length > 0, "a blit is not of whole words");
  require(offset + length <= buffer->length(), "a blit goes outside its buffer");
  return buffer;
}

void define_blits() {
  define("blitCommandEncoder", [](CommandBuffer& self) { return open_encoder<BlitEncoder>(self); });
  define("fillBuffer:range:value:", [](BlitEncoder& self, Id id, Range range, std::uint8_t value) {
    const auto buffer = blit_operand(id, range.location, range.length);
    self.add([=] { std::memset(buffer->contents() + range.location, value, range.length); });
  });
  define("copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:",
         [](BlitEncoder& self, Id from, UInteger from_offset, Id to, UInteger to_offset, UInteger size) {
           const auto source = blit_operand(from, from_offset, size);
           const auto target = blit_operand(to, to_offset, size);
           require(source != target || from_offset >= to_offset + size || to_offset >= from_offset + size,
                   "a blit's source and destination overlap");
           self.add(
               [=] { std::memcpy(target->contents() + to_offset, source->contents() + from_offset, size); });
         });
}

}  // namespace

void define_encoders() {
  define_blits();
  define("endEncoding", [](Encoder& self) {
    require(self.buffer != nullptr, "an encoder was ended twice");
    self.buffer->has_encoder = false;
    self.buffer.reset();
  });
  define("computeCommandEncoder", [](CommandBuffer& self) { return open_encoder<ComputeEncoder>(self); });
  define("setComputePipelineState:",
         [](ComputeEncoder& self, Id id) { self.pipeline = find<PipelineState>(id); });
  define("setBytes:length:atIndex:",
         [](ComputeEncoder& self, const void* bytes, UInteger length, UInteger index) {
           require(index == 0 && length % 8 == 0 && length <= 4096, "setBytes has the wrong index or length");
           self.words.resize(length / 8);
           std::memcpy(self.words.data(), bytes, length);
         });
  define("setThreadgroupMemoryLength:atIndex:", [](ComputeEncoder& self, UInteger length, UInteger index) {
    require(index == 0 && length % 16 == 0 && length <= max_threadgroup_bytes,
            "threadgroup memory has the wrong index or length");
    self.threadgroup_bytes = length;
  });
  define("useResources:count:usage:",
         [](ComputeEncoder& self, const Id* ids, UInteger count, UInteger usage) {
           require(usage == 3, "only resources that are both read and written are modelled");
           for (UInteger i = 0; i < count; ++i) {
             const auto buffer = find<Buffer>(ids[i]);
             self.resident[buffer->gpu_address()] = buffer;
           }
         });
  define("dispatchThreadgroups:threadsPerThreadgroup:",
         [](ComputeEncoder& self, Size groups, Size threads) { dispatch(self, groups, threads); });
}

}  // namespace metal_stand_in
