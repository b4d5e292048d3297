#include "ops/table_cache.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <utility>

#include "raddle/creation.h"

namespace raddle::ops {
namespace {

template <typename Narrow, typename Wide>
Tensor upload(const TableKey& key, const std::vector<Wide>& values) {
  if (key.dtype == dtype_of<Wide>()) return asarray(values, key.device);
  return asarray(std::vector<Narrow>(values.begin(), values.end()), key.device);
}

}  // namespace

Tensor cached_table(const TableKey& key, FunctionRef<Tensor()> make) {
  constexpr std::size_t most_tables = 64;
  constexpr std::int64_t most_bytes = 256 << 20;
  struct Tables {
    std::mutex mutex;
    std::list<std::pair<TableKey, Tensor>> newest_first;
    std::int64_t bytes = 0;
  };
  // Never destroyed: its tensors must not outlive their devices' drivers.
  static auto* tables = new Tables;
  auto& entries = tables->newest_first;
  std::unique_lock lock(tables->mutex);
  const auto known =
      std::find_if(entries.begin(), entries.end(), [&](const auto& entry) { return entry.first == key; });
  if (known != entries.end()) {
    entries.splice(entries.begin(), entries, known);
    return known->second;
  }
  // One table may be made with the help of another.
  lock.unlock();
  Tensor table = make();
  const auto bytes_of = [](const Tensor& x) { return x.size() * size_of(x.dtype()); };
  if (bytes_of(table) > most_bytes) return table;
  lock.lock();
  entries.emplace_front(key, table);
  tables->bytes += bytes_of(table);
  for (; entries.size() > most_tables || tables->bytes > most_bytes; entries.pop_back()) {
    tables->bytes -= bytes_of(entries.back().second);
  }
  return table;
}

Tensor upload_table(const TableKey& key, const std::vector<double>& values) {
  return upload<float>(key, values);
}

Tensor upload_table(const TableKey& key, const std::vector<std::complex<double>>& values) {
  return upload<std::complex<float>>(key, values);
}

}  // namespace raddle::ops
