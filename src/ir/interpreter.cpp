#include "ir/interpreter.h"

#include <algorithm>
#include <bit>

#include "core/fail.h"
#include "ir/evaluate.h"
#include "ir/interpreter_subgroup.h"
#include "ir/passes.h"

namespace raddle::ir {
namespace {

/// Each subgroup runs all the way to its next barrier before another starts, which is the order that a
/// missing barrier survives least. Odd workgroups go backwards, for the races that point the other way.
void run_workgroup(std::vector<Subgroup>& subgroups, std::int64_t group, RaceDetector& races) {
  for (Subgroup& subgroup : subgroups) subgroup.start(group);
  const std::size_t count = subgroups.size();
  while (!subgroups.front().finished()) {
    for (std::size_t i = 0; i < count; ++i) subgroups[group % 2 == 0 ? i : count - 1 - i].run_to_barrier();
    for (const Subgroup& subgroup : subgroups) subgroup.require_meets(subgroups.front());
    races.pass_barrier();
  }
}

}  // namespace

Interpreter::Interpreter(Kernel kernel, int subgroup_size)
    : kernel_(std::move(kernel)), subgroup_size_(subgroup_size) {
  expect(subgroup_size <= Subgroup::most_threads && std::has_single_bit(static_cast<unsigned>(subgroup_size)),
         "a subgroup's size is a power of two up to 128");
  verify(kernel_);
  partners_ = block_partners(kernel_);
  registers_ = assign_registers(kernel_, [](const Instruction& value) { return value.type.lanes; });
  for (const Instruction& instruction : kernel_.body) {
    const Type type = instruction.type;
    if (type.role != Role::none && type.lanes * subgroup_size != tile_size * tile_size) {
      fail<DeviceError>("interpreter: {}: fragments of {} lanes do not suit subgroups of {}.", kernel_.name,
                        type.lanes, subgroup_size);
    }
  }
}

void Interpreter::run(std::span<const Buffer> buffers, std::span<const std::uint64_t> scalars,
                      std::int64_t first, std::int64_t stop) const {
  if (std::ssize(buffers) < kernel_.binding_count || std::ssize(scalars) < kernel_.scalar_count) {
    fail<DeviceError>("interpreter: {} takes {} bindings and {} scalars, but got {} and {}.", kernel_.name,
                      kernel_.binding_count, kernel_.scalar_count, buffers.size(), scalars.size());
  }
  const std::vector<std::int64_t> offsets = shared_offsets(kernel_);
  std::vector<std::byte> shared(offsets.back());
  std::vector<Buffer> arrays(kernel_.memories.size());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const Memory& memory = kernel_.memories[i];
    if (memory.space == Space::global) arrays[i] = buffers[memory.binding];
    if (memory.space == Space::shared) {
      arrays[i] = {shared.data() + offsets[i], 0, memory.elements * size_of(memory.dtype)};
    }
  }
  RaceDetector races(kernel_);
  std::vector<Subgroup> subgroups;
  for (int thread = 0; thread < kernel_.threads; thread += subgroup_size_) {
    subgroups.emplace_back(*this, thread, arrays, scalars, races);
  }
  for (std::int64_t group = first; group < stop; ++group) {
    std::fill(shared.begin(), shared.end(), std::byte{poison_byte});
    run_workgroup(subgroups, group, races);
  }
}

}  // namespace raddle::ir
