#include "runtime/stored_entries.h"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "core/counters.h"
#include "core/log.h"
#include "core/trace_span.h"
#include "raddle/settings.h"
#include "runtime/disk_cache.h"

namespace raddle::runtime {
namespace {

struct Entries {
  std::mutex mutex;
  std::unordered_multimap<Digest, SharedEntry, DigestHash> bundled;
  std::unordered_map<Digest, SharedEntry, DigestHash> used;
};

Entries& entries() {
  // Never destroyed: another thread may still be working at exit.
  static auto* instance = new Entries;
  return *instance;
}

constinit thread_local EntryCollector* collector = nullptr;

bool has_bundle() {
  const std::lock_guard lock(entries().mutex);
  return !entries().bundled.empty();
}

}  // namespace

EntrySlot::EntrySlot(EntryKind kind, Toolchain toolchain, std::string_view subject)
    : kind_(kind),
      toolchain_(std::move(toolchain)),
      key_(digest_of(text("{}\n{}\n{}", static_cast<int>(kind), toolchain_.target, subject))),
      disk_key_(digest_of(to_hex(key_) + toolchain_.compiler)) {}

std::optional<std::string> EntrySlot::find_bundled() const {
  std::unique_lock lock(entries().mutex);
  const auto [first, stop] = entries().bundled.equal_range(key_);
  const auto found = std::find_if(first, stop, [&](const auto& candidate) {
    return candidate.second->needed_driver <= toolchain_.driver;
  });
  if (found == stop) return std::nullopt;
  const SharedEntry entry = found->second;
  lock.unlock();
  note_used(entry);
  return entry->payload;
}

std::optional<std::string> EntrySlot::find() const {
  if (std::optional<std::string> bundled = find_bundled()) return bundled;
  std::optional<std::string> stored = read_cache_entry(disk_key_);
  if (stored) note_use(*stored);
  return stored;
}

void EntrySlot::keep(const std::string& payload) const {
  write_cache_entry(disk_key_, payload);
  note_use(payload);
}

void EntrySlot::note_use(const std::string& payload) const {
  note_used(std::make_shared<const StoredEntry>(
      StoredEntry{kind_, version(), toolchain_.target, toolchain_.needed_driver, key_, payload}));
}

std::string cached_binary(const Toolchain& toolchain, std::string_view name, std::string_view source,
                          FunctionRef<std::string()> compile) {
  const EntrySlot slot(EntryKind::binary, toolchain, source);
  if (std::optional<std::string> stored = slot.find()) return std::move(*stored);
  if (has_bundle()) note(LogLevel::warning, "bundle: has no binary of {} for {}.", name, toolchain.target);
  TraceSpan span("compile", name);
  span.add("target", toolchain.target);
  const auto start = std::chrono::steady_clock::now();
  std::string binary = compile();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  note(LogLevel::debug, "compiled {} for {} in {:.1f} ms.", name, toolchain.target, time.count());
  ++counters.kernels_compiled;
  slot.keep(binary);
  return binary;
}

bool has_bundled_binaries(const Toolchain& toolchain) {
  const std::lock_guard lock(entries().mutex);
  return std::any_of(entries().bundled.begin(), entries().bundled.end(), [&](const auto& candidate) {
    const StoredEntry& entry = *candidate.second;
    return entry.kind == EntryKind::binary && entry.target == toolchain.target &&
           entry.needed_driver <= toolchain.driver;
  });
}

EntryCollector::EntryCollector() : outer_(std::exchange(collector, this)) {}
EntryCollector::~EntryCollector() { collector = outer_; }

void note_used(const SharedEntry& entry) {
  if (collector != nullptr) return collector->entries.push_back(entry);
  const std::lock_guard lock(entries().mutex);
  entries().used[entry->key] = entry;
}

std::vector<SharedEntry> used_entries() {
  const std::lock_guard lock(entries().mutex);
  std::vector<SharedEntry> all;
  all.reserve(entries().used.size());
  for (const auto& [key, entry] : entries().used) all.push_back(entry);
  return all;
}

void add_bundled(const std::vector<SharedEntry>& added) {
  const std::lock_guard lock(entries().mutex);
  auto& bundled = entries().bundled;
  for (const SharedEntry& entry : added) {
    const auto [first, stop] = bundled.equal_range(entry->key);
    const auto same = std::find_if(
        first, stop, [&](const auto& other) { return other.second->needed_driver == entry->needed_driver; });
    if (same != stop) bundled.erase(same);
    bundled.emplace(entry->key, entry);
  }
}

}  // namespace raddle::runtime
