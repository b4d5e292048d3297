#pragma once

#include <span>
#include <vector>

#include "runtime/webgpu/context.h"

namespace raddle::runtime::webgpu {

/// Remembers recent bind groups: the allocator hands out the same buffers again and again, and making a group
/// costs more than all the rest of a launch.
class BindGroups {
 public:
  /// `arguments` is binding 0 of every group.
  BindGroups(Context& context, const Buffer& arguments);

  /// A group with each window of each buffer. It is valid until `release_dropped`.
  BindGroupHandle find(const Pipeline& pipeline, std::span<Buffer* const> buffers);
  /// Drops the groups that would keep `buffer` alive.
  void forget(const Buffer& buffer);
  void release_dropped() { dropped_.clear(); }

 private:
  struct Slot {
    const Pipeline* pipeline = nullptr;
    std::vector<Buffer*> buffers;
    Owned<BindGroupHandle> group;
  };

  Owned<BindGroupHandle> create(const Pipeline& pipeline, std::span<Buffer* const> buffers);
  void drop(Slot& slot);

  Context& context_;
  const Buffer& arguments_;
  std::vector<Slot> slots_;
  std::vector<Owned<BindGroupHandle>> dropped_;
};

}  // namespace raddle::runtime::webgpu
