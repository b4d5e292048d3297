#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "runtime/backend.h"

namespace raddle::runtime {

class Allocator;

/// Device memory that goes back to its allocator, which must outlive it.
class Block {
 public:
  Block() = default;
  Block(Block&& other) noexcept { swap(other); }
  Block& operator=(Block other) noexcept {
    swap(other);
    return *this;
  }
  ~Block();

  explicit operator bool() const { return memory_ != nullptr; }
  Binding binding(std::int64_t offset = 0) const { return {memory_, offset, bytes_}; }
  /// Returns the memory to the device instead of the cache, which waits for work that the allocator cannot
  /// see.
  void free_uncached() noexcept;

 private:
  friend class Allocator;
  Block(Allocator* allocator, void* memory, std::int64_t bytes)
      : allocator_(allocator), memory_(memory), bytes_(bytes) {}
  void swap(Block& other) noexcept {
    std::swap(allocator_, other.allocator_);
    std::swap(memory_, other.memory_);
    std::swap(bytes_, other.bytes_);
  }

  Allocator* allocator_ = nullptr;
  void* memory_ = nullptr;
  std::int64_t bytes_ = 0;
};

/// The memory cache of one stream. A freed block can serve the stream's next launch at once, since the stream
/// runs its work in order.
class Allocator {
 public:
  /// With `reserves`, a freed block stays this allocator's for as long as it lives, and counts as in use.
  /// Commands that are replayed can so go on using it.
  explicit Allocator(Backend& backend, bool reserves = false);
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  ~Allocator();

  /// Throws MemoryError if the memory cannot be had even with every cache of the device emptied.
  Block allocate(std::int64_t bytes);

  /// What the device is asked for when a block of `bytes` is wanted.
  static std::int64_t capacity_for(std::int64_t bytes, const Capabilities& capabilities);

  /// Takes over a block from another stream of the device, whose work on it this stream has waited for.
  void adopt(Block& block);

  /// Empties the caches of one device, or of all.
  static void trim(const Backend* backend = nullptr);
  static void set_limit(const Backend& backend, std::int64_t bytes);

 private:
  friend class Block;

  struct Cached {
    void* memory;
    std::uint64_t freed_at;
  };

  std::int64_t cache_allowance() const;
  void* allocate_from_device(std::int64_t capacity);
  void release(void* memory, std::int64_t bytes, bool keep) noexcept;
  void free_to_device(void* memory, std::int64_t capacity) noexcept;
  void shrink_to(std::int64_t bytes) noexcept;

  Backend& backend_;
  bool reserves_;
  std::mutex mutex_;
  std::vector<std::vector<Cached>> bins_;  ///< By size class, oldest first.
  std::uint64_t clock_ = 0;
  std::int64_t cached_bytes_ = 0;
  std::int64_t bytes_in_use_ = 0;
  std::int64_t most_in_use_ = 0;  ///< Lately, and since the last `trim`.
};

}  // namespace raddle::runtime
