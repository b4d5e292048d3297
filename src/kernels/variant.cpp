#include "kernels/variant.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "codegen/hand_written.h"
#include "core/counters.h"
#include "core/format.h"
#include "ir/passes.h"
#include "kernels/routine.h"
#include "runtime/stored_entries.h"

namespace raddle::kernels {
namespace {

constinit thread_local CodeListing* listing = nullptr;

/// Size classes and streams that trace the same code share one executable.
const runtime::Executable& find_or_build(const std::string& description,
                                         FunctionRef<std::unique_ptr<runtime::Executable>()> build) {
  struct Entry {
    std::mutex building;
    std::unique_ptr<runtime::Executable> executable;
    std::vector<runtime::SharedEntry> binaries;
  };
  struct Table {
    std::mutex mutex;
    std::unordered_map<Digest, Entry, DigestHash> entries;
  };
  // Never destroyed: work may still be in flight at exit.
  static auto* table = new Table;
  std::unique_lock table_lock(table->mutex);
  Entry& entry = table->entries[digest_of(description)];
  table_lock.unlock();
  const std::lock_guard lock(entry.building);
  if (!entry.executable) {
    runtime::EntryCollector collector;
    entry.executable = build();
    entry.binaries = std::move(collector.entries);
  }
  for (const runtime::SharedEntry& binary : entry.binaries) runtime::note_used(binary);
  return *entry.executable;
}

std::string describe(const ir::Kernel& kernel) {
  std::vector<std::int64_t> words = {kernel.threads, kernel.resident_groups, kernel.binding_count,
                                     kernel.scalar_count, std::ssize(kernel.memories)};
  for (const ir::Memory& memory : kernel.memories) {
    words.insert(words.end(), {static_cast<int>(memory.space), static_cast<int>(memory.dtype), memory.binding,
                               memory.elements, memory.phase, memory.checks_races});
  }
  for (const ir::Instruction& at : kernel.body) {
    words.insert(words.end(), {static_cast<int>(at.op), static_cast<int>(at.type.dtype), at.type.lanes,
                               static_cast<int>(at.type.role), at.operands[0], at.operands[1], at.operands[2],
                               at.memory, static_cast<std::int64_t>(at.immediate), at.origin});
  }
  for (const std::string& origin : kernel.origins)
    words.push_back(static_cast<std::int64_t>(digest_of(origin).low));
  return kernel.name + to_hex(digest_of(words.data(), words.size() * sizeof(std::int64_t)));
}

}  // namespace

void Launcher::begin(const Problem& problem) {
  bindings_ = problem.bindings;
  scalars_ = problem.scalars;
  add(problem.extents);
  for (const Access& access : problem.accesses) add(access.strides);
}

void Launcher::launch(const runtime::Executable& executable, std::int64_t groups) {
  stream_.launch(executable,
                 {.groups = std::min(groups, group_limit), .bindings = bindings_, .scalars = scalars_});
  counters.kernels_launched.fetch_add(1, std::memory_order_relaxed);
}

Variants variants_for(const Problem& problem, const runtime::Capabilities& capabilities) {
  switch (problem.skeleton) {
    case Skeleton::contraction: return contraction_variants(problem, capabilities);
    case Skeleton::routine: return problem.routine->variants(problem, capabilities);
    default: return row_variants(problem, capabilities);
  }
}

std::unique_ptr<Variant> reference_for(const Problem& problem, const runtime::Capabilities& capabilities) {
  switch (problem.skeleton) {
    case Skeleton::contraction: return portable_contraction(capabilities);
    case Skeleton::routine: return problem.routine->reference(capabilities);
    default: return plain_map(problem, capabilities);
  }
}

const runtime::Executable& compile(runtime::Backend& backend, const ir::Kernel& traced) {
  if (listing != nullptr) {
    const ir::Kernel kernel = ir::finalize(traced);
    listing->kernels.push_back({kernel.name, ir::print(kernel), backend.source_of(kernel)});
  }
  return find_or_build(text("{} {}", backend.id(), describe(traced)),
                       [&] { return backend.build(ir::finalize(traced)); });
}

const runtime::Executable& compile(runtime::Backend& backend, const runtime::NativeKernel& kernel) {
  if (listing != nullptr) {
    listing->kernels.push_back(
        {kernel.entry, kernel.function ? ir::print(*kernel.function) : "",
         (kernel.function ? backend.source_of(*kernel.function) : "") + kernel.source});
  }
  const std::string function = kernel.function ? describe(*kernel.function) : "";
  return find_or_build(text("{} {} {}", backend.id(), function, kernel.source),
                       [&] { return backend.build_native(kernel); });
}

const runtime::Executable& compile(runtime::Backend& backend, const codegen::HandWritten& kernel,
                                   const Digest& identity) {
  if (listing != nullptr) {
    listing->kernels.push_back(
        {kernel.name, "",
         kernel.spirv.empty() ? codegen::emit_hand_written(kernel, backend.language()) : ""});
  }
  return find_or_build(text("{} hand-written {}", backend.id(), to_hex(identity)),
                       [&] { return backend.build_hand_written(kernel); });
}

CodeListing::CodeListing() : outer_(std::exchange(listing, this)) {}
CodeListing::~CodeListing() { listing = outer_; }

}  // namespace raddle::kernels
