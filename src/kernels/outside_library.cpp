#include "kernels/outside_library.h"

#include <atomic>

namespace raddle::kernels {
namespace {

struct Entry {
  const OutsideLibrary* library;
  const Entry* earlier;
  std::uint64_t count;
};

constinit std::atomic<const Entry*> latest = nullptr;

}  // namespace

void enlist(const OutsideLibrary& library) {
  auto* entry = new Entry{&library, latest, 0};
  do {
    entry->count = entry->earlier != nullptr ? entry->earlier->count + 1 : 1;
  } while (!latest.compare_exchange_weak(entry->earlier, entry));
}

const OutsideLibrary* enlisted_for(std::string_view runtime_name) {
  for (const Entry* entry = latest; entry != nullptr; entry = entry->earlier) {
    if (entry->library->runtime_name() == runtime_name) return entry->library;
  }
  return nullptr;
}

std::uint64_t enlistments() {
  const Entry* entry = latest;
  return entry != nullptr ? entry->count : 0;
}

}  // namespace raddle::kernels
