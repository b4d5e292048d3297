#include "runtime/allocator.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "core/counters.h"
#include "core/fail.h"
#include "core/observers.h"
#include "core/trace_file.h"
#include "runtime/forks.h"

namespace raddle::runtime {
namespace {

// Sixteen classes for each power of two waste at most a sixteenth of a block.
constexpr int class_bits = 4;
constexpr int granule_bits = 8;
constexpr int class_count = (64 - granule_bits) << class_bits;
/// The cache may always hold this much.
constexpr std::int64_t cache_floor = std::int64_t{1} << 30;
/// In allocations. Over so many, the peak that the cache allows for fades to about a third.
constexpr std::int64_t peak_lifetime = 2048;

int class_of(std::int64_t bytes) {
  const auto granules = static_cast<std::uint64_t>(std::max<std::int64_t>(bytes, 1) - 1) >> granule_bits;
  const int shift = std::max(static_cast<int>(std::bit_width(granules)) - class_bits - 1, 0);
  return (shift << class_bits) + static_cast<int>(granules >> shift);
}

/// The last class ends at the device's largest buffer.
std::int64_t capacity_of(int size_class, const Capabilities& capabilities) {
  const int shift = std::max((size_class >> class_bits) - 1, 0);
  const std::int64_t granules = size_class - (shift << class_bits) + 1;
  return std::min(granules << (shift + granule_bits), capabilities.max_buffer_bytes);
}

struct Ledger {
  std::mutex mutex;
  std::vector<Allocator*> allocators;
  std::array<std::atomic<std::int64_t>, max_devices> held = {};
  std::array<std::atomic<std::int64_t>, max_devices> limit = {};
};

Ledger& ledger() {
  // Never destroyed: tensors may outlive the statics.
  static auto* instance = new Ledger;
  return *instance;
}

void count_in_use(std::int64_t bytes) {
  const std::int64_t now = counters.bytes_in_use.fetch_add(bytes, std::memory_order_relaxed) + bytes;
  std::int64_t peak = counters.bytes_peak.load(std::memory_order_relaxed);
  while (now > peak && !counters.bytes_peak.compare_exchange_weak(peak, now, std::memory_order_relaxed)) {
  }
}

void trace_memory() noexcept {
  if (is_observed()) trace::write_memory(counters.bytes_in_use, counters.bytes_cached);
}

}  // namespace

Block::~Block() {
  if (memory_ != nullptr) allocator_->release(memory_, bytes_, true);
}

void Block::free_uncached() noexcept {
  if (memory_ != nullptr) allocator_->release(std::exchange(memory_, nullptr), bytes_, false);
}

Allocator::Allocator(Backend& backend, bool reserves)
    : backend_(backend), reserves_(reserves), bins_(class_count) {
  if (reserves) return;
  const std::lock_guard lock(ledger().mutex);
  ledger().allocators.push_back(this);
}

Allocator::~Allocator() {
  if (std::exchange(reserves_, false)) {
    for (int size_class = 0; size_class < class_count; ++size_class) {
      for (const Cached& block : bins_[size_class])
        release(block.memory, capacity_of(size_class, backend_.capabilities()), false);
    }
    return;
  }
  const std::lock_guard lock(ledger().mutex);
  std::erase(ledger().allocators, this);
  shrink_to(0);
}

Block Allocator::allocate(std::int64_t bytes) {
  if (bytes > backend_.capabilities().max_buffer_bytes) {
    fail<MemoryError>("{}: {} bytes are more than its largest buffer, {} bytes.", backend_.name(), bytes,
                      backend_.capabilities().max_buffer_bytes);
  }
  const int size_class = class_of(bytes);
  const std::int64_t capacity = capacity_of(size_class, backend_.capabilities());
  void* memory = nullptr;
  std::unique_lock lock(mutex_);
  if (std::vector<Cached>& bin = bins_[size_class]; !bin.empty()) {
    memory = bin.back().memory;
    bin.pop_back();
    if (reserves_) return {this, memory, bytes};
    cached_bytes_ -= capacity;
    counters.bytes_cached.fetch_sub(capacity, std::memory_order_relaxed);
  } else {
    // Only a miss grows the footprint, so a loop that has stopped missing gives nothing back.
    shrink_to(cache_allowance());
    lock.unlock();
    memory = allocate_from_device(capacity);
    lock.lock();
  }
  bytes_in_use_ += capacity;
  most_in_use_ = std::max(most_in_use_ - most_in_use_ / peak_lifetime, bytes_in_use_);
  count_in_use(capacity);
  trace_memory();
  return {this, memory, bytes};
}

std::int64_t Allocator::cache_allowance() const {
  // The temporaries of a tensor network grow and shrink through many sizes, which add up to a few times their
  // peak.
  const std::int64_t for_temporaries =
      std::min(3 * most_in_use_, backend_.capabilities().max_buffer_bytes / 4);
  return std::max({cache_floor, bytes_in_use_, for_temporaries});
}

std::int64_t Allocator::capacity_for(std::int64_t bytes, const Capabilities& capabilities) {
  return capacity_of(class_of(bytes), capabilities);
}

void Allocator::adopt(Block& block) {
  const std::int64_t capacity = capacity_for(block.bytes_, backend_.capabilities());
  for (const auto& [allocator, change] :
       {std::pair(block.allocator_, -capacity), std::pair(this, capacity)}) {
    const std::lock_guard lock(allocator->mutex_);
    allocator->bytes_in_use_ += change;
  }
  block.allocator_ = this;
}

void* Allocator::allocate_from_device(std::int64_t capacity) {
  std::atomic<std::int64_t>& held = ledger().held[backend_.id()];
  const std::int64_t limit = ledger().limit[backend_.id()];
  for (const bool is_retry : {false, true}) {
    if (is_retry) trim(&backend_);
    if (limit > 0 && held + capacity > limit) continue;
    if (void* memory = backend_.allocate(capacity)) {
      held += capacity;
      return memory;
    }
  }
  fail<MemoryError>(
      "{}: out of memory: {} more bytes were asked for with {} in use{}. Free tensors or use smaller ones.",
      backend_.name(), capacity, held.load(), limit > 0 ? text(" and a limit of {}", limit) : "");
}

void Allocator::release(void* memory, std::int64_t bytes, bool keep) noexcept {
  const int size_class = class_of(bytes);
  const std::int64_t capacity = capacity_of(size_class, backend_.capabilities());
  const std::lock_guard lock(mutex_);
  try {
    if (keep) bins_[size_class].push_back({memory, ++clock_});
  } catch (const std::bad_alloc&) {
    keep = false;
  }
  if (reserves_) return;
  count_in_use(-capacity);
  bytes_in_use_ -= capacity;
  if (!keep) return free_to_device(memory, capacity);
  cached_bytes_ += capacity;
  counters.bytes_cached.fetch_add(capacity, std::memory_order_relaxed);
  trace_memory();
}

void Allocator::free_to_device(void* memory, std::int64_t capacity) noexcept {
  if (!is_inherited(backend_)) backend_.free(memory, capacity);
  trace_memory();
  ledger().held[backend_.id()] -= capacity;
}

void Allocator::shrink_to(std::int64_t bytes) noexcept {
  while (cached_bytes_ > bytes) {
    const auto age = [](const std::vector<Cached>& bin) {
      return bin.empty() ? ~std::uint64_t{0} : bin[0].freed_at;
    };
    const auto oldest = std::min_element(bins_.begin(), bins_.end(),
                                         [&](const auto& a, const auto& b) { return age(a) < age(b); });
    const std::int64_t capacity =
        capacity_of(static_cast<int>(oldest - bins_.begin()), backend_.capabilities());
    auto block = oldest->begin();
    for (; block != oldest->end() && cached_bytes_ > bytes; ++block) {
      cached_bytes_ -= capacity;
      counters.bytes_cached -= capacity;
      free_to_device(block->memory, capacity);
    }
    oldest->erase(oldest->begin(), block);
  }
}

void Allocator::trim(const Backend* backend) {
  const std::lock_guard ledger_lock(ledger().mutex);
  for (Allocator* allocator : ledger().allocators) {
    if (backend != nullptr && &allocator->backend_ != backend) continue;
    const std::lock_guard lock(allocator->mutex_);
    allocator->shrink_to(0);
    allocator->most_in_use_ = 0;
  }
}

void Allocator::set_limit(const Backend& backend, std::int64_t bytes) {
  ledger().limit[backend.id()] = bytes;
  if (bytes > 0 && ledger().held[backend.id()] > bytes) trim(&backend);
}

}  // namespace raddle::runtime
