#include "runtime/command_list.h"

#include "raddle/error.h"

namespace raddle::runtime {
namespace {

template <typename T>
std::vector<T> copy_of(std::span<const T> items) {
  return {items.begin(), items.end()};
}

}  // namespace

void CommandList::launch(const Executable& executable, const Launch& launch) {
  commands_.emplace_back([&executable, groups = launch.groups, bindings = copy_of(launch.bindings),
                          scalars = copy_of(launch.scalars),
                          parameter = copy_of(launch.native_parameter)](Commands& target) {
    target.launch(executable, {groups, bindings, scalars, parameter});
  });
  ++launches_;
}

void CommandList::copy(const Binding& destination, const Binding& source, std::int64_t bytes) {
  commands_.emplace_back([=](Commands& target) { target.copy(destination, source, bytes); });
}

void CommandList::fill(const Binding& destination, std::uint8_t byte, std::int64_t bytes) {
  commands_.emplace_back([=](Commands& target) { target.fill(destination, byte, bytes); });
}

void CommandList::play(Commands& target) const {
  for (const auto& command : commands_) command(target);
}

void CommandList::refuse() {
  throw InternalError("a kernel's launch involves the host, so it cannot be kept.");
}

}  // namespace raddle::runtime
