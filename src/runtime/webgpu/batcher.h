#pragma once

#include <span>
#include <variant>
#include <vector>

#include "runtime/webgpu/bind_groups.h"
#include "runtime/webgpu/flights.h"

namespace raddle::runtime::webgpu {

/// A word-aligned place in a buffer.
struct Place {
  Buffer& buffer;
  std::int64_t offset = 0;
};

/// Gathers commands into batches, since a submission costs as much as dozens of launches. WebGPU has one
/// queue, so all of a device's streams share this, and all of its work is in order. Not thread-safe.
class Batcher {
 public:
  explicit Batcher(Context& context);

  /// Uses the windows of `buffers` in turn as bindings 1, 2, ...
  void dispatch(const Pipeline& pipeline, std::span<Buffer* const> buffers,
                std::span<const std::byte> arguments, std::uint32_t width, std::uint32_t height);
  // Sizes are multiples of `word_bytes`.
  void copy(Place destination, Place source, std::int64_t bytes);
  void clear(Place destination, std::int64_t bytes);
  void write(Place destination, const void* source, std::int64_t bytes);
  /// Calls `reader` once the work so far has finished.
  void read(Place source, std::int64_t bytes, Readback::Reader reader);
  /// Likewise, with the device's clock as 64 bits. Needs `Feature::timestamps`.
  void read_clock(Readback::Reader reader);
  /// Releases the buffer when no batch needs it.
  void retire(std::unique_ptr<Buffer> buffer);

  bool has_open_batch() const { return !commands_.empty() || uploaded_bytes_ > 0; }
  /// The number of the batch that ends all the work so far.
  std::uint64_t latest() const { return flights_.submitted() + (has_open_batch() ? 1 : 0); }
  bool is_open(std::uint64_t batch) const { return batch > flights_.submitted(); }
  /// Submits the open batch, if there is one, and then a renderer's commands.
  void submit(std::span<const CommandBufferHandle> after = {});
  /// Never true for the open batch.
  bool is_done(std::uint64_t batch);
  void wait(std::uint64_t batch);

 private:
  struct Dispatch {
    ComputePipelineHandle pipeline;
    BindGroupHandle group;
    std::uint32_t arguments_offset;
    std::uint32_t width;
    std::uint32_t height;
  };
  struct Copy {
    BufferHandle destination;
    std::int64_t destination_offset;
    BufferHandle source;  ///< Null for zeros.
    std::int64_t source_offset;
    std::int64_t bytes;
  };
  struct Timestamp {};

  void use(Buffer& buffer);
  void add_readback(Place source, std::int64_t bytes, Readback::Reader reader);
  void submit_if_due();
  void submit_batch(std::span<const CommandBufferHandle> after);
  Owned<CommandBufferHandle> encode();

  Context& context_;
  std::unique_ptr<Buffer> arguments_buffer_;
  std::unique_ptr<Buffer> clock_buffer_;
  Owned<QuerySetHandle> clock_;
  BindGroups groups_;
  Flights flights_;
  std::size_t batch_limit_;

  // The open batch.
  std::vector<std::variant<Dispatch, Copy, Timestamp>> commands_;
  std::vector<std::byte> arguments_;
  std::vector<Buffer*> shadowed_;
  std::vector<Readback> readbacks_;
  std::vector<std::unique_ptr<Buffer>> retired_;
  std::int64_t uploaded_bytes_ = 0;
  bool uses_foreign_buffer_ = false;
};

}  // namespace raddle::runtime::webgpu
