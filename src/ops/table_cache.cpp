#include "ops/table_cache.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <utility>

#include "fusion/queue.h"
#include "fusion/recorder.h"
#include "ops/trim_hook.h"
#include "raddle/creation.h"

namespace raddle::ops {
namespace {

template <typename Narrow, typename Wide>
Tensor upload(const TableKey& key, const std::vector<Wide>& values) {
  if (key.dtype == dtype_of<Wide>()) return asarray(values, key.device);
  return asarray(std::vector<Narrow>(values.begin(), values.end()), key.device);
}

std::int64_t bytes_of(const Tensor& table) { return table.size() * size_of(table.dtype()); }

/// A table that is computed on its device fails, say for lack of memory, only after it was cached.
bool has_failed(const Tensor& table) {
  const fusion::Node& node = fusion::TensorAccess::node(table);
  return node.is_ready() && node.faults &&
         std::any_of(node.faults->begin(), node.faults->end(),
                     [](const auto& at) { return at->is_failed(); });
}

/// Freeing a table may wait for its device, so those that leave are destroyed after the lock is released.
class TableCache {
 public:
  /// Never destroyed: its tensors must not outlive their devices' drivers.
  static TableCache& instance() {
    static auto* cache = new TableCache;
    return *cache;
  }

  /// Undefined if there is none.
  Tensor find(const TableKey& key) {
    Entries dropped;
    const std::lock_guard lock(mutex_);
    const auto known = std::find_if(newest_first_.begin(), newest_first_.end(),
                                    [&](const auto& entry) { return entry.first == key; });
    if (known == newest_first_.end()) return {};
    if (has_failed(known->second)) {
      drop(known, dropped);
      return {};
    }
    newest_first_.splice(newest_first_.begin(), newest_first_, known);
    return known->second;
  }

  void keep(const TableKey& key, const Tensor& table) {
    constexpr std::size_t most_tables = 64;
    constexpr std::int64_t most_bytes = 256 << 20;
    if (bytes_of(table) > most_bytes) return;
    Entries dropped;
    const std::lock_guard lock(mutex_);
    newest_first_.emplace_front(key, table);
    bytes_ += bytes_of(table);
    while (newest_first_.size() > most_tables || bytes_ > most_bytes) drop(--newest_first_.end(), dropped);
  }

  void clear() {
    Entries dropped;
    const std::lock_guard lock(mutex_);
    dropped.swap(newest_first_);
    bytes_ = 0;
  }

 private:
  using Entries = std::list<std::pair<TableKey, Tensor>>;

  TableCache() {
    drop_cached_tables = [] { instance().clear(); };
  }

  void drop(Entries::iterator entry, Entries& dropped) {
    bytes_ -= bytes_of(entry->second);
    dropped.splice(dropped.end(), newest_first_, entry);
  }

  std::mutex mutex_;
  Entries newest_first_;
  std::int64_t bytes_ = 0;
};

}  // namespace

Tensor cached_table(const TableKey& key, FunctionRef<Tensor()> make) {
  Tensor table = TableCache::instance().find(key);
  if (table.defined()) return table;
  // No lock is held, since one table may be made with the help of another.
  const bool is_recorded = fusion::Recorder::current() != nullptr;
  const fusion::Recorder::Pause pause;
  table = make();
  // A recording reads the table, and must not take in the work that makes it.
  if (is_recorded) submit(fusion::TensorAccess::node(table));
  TableCache::instance().keep(key, table);
  return table;
}

Tensor upload_table(const TableKey& key, const std::vector<double>& values) {
  return upload<float>(key, values);
}

Tensor upload_table(const TableKey& key, const std::vector<std::complex<double>>& values) {
  return upload<std::complex<float>>(key, values);
}

}  // namespace raddle::ops
