#pragma once

#include "core/function_ref.h"
#include "kernels/backends/tensor_library.h"

namespace raddle::kernels::vendor {

/// Of a, b and the result.
using Addresses = std::array<std::byte*, 3>;

/// A library's plan for one task, with operands that are aligned as these are.
class Plan {
 public:
  /// Needs the device to be current. Throws DeviceError if the library refuses.
  Plan(const TensorLibrary& library, Object handle, const Task& task, const Addresses& addresses);

  /// All that a plan depends on.
  static Digest key_of(const Task& task, const Addresses& addresses);

  std::int64_t workspace_bytes() const { return static_cast<std::int64_t>(workspace_bytes_); }
  /// Throws DeviceError if the library refuses.
  void run(const Addresses& addresses, void* workspace, Stream stream) const;

 private:
  using Owned = std::unique_ptr<void, Status (*)(Object)>;

  /// Keeps what `create` makes until the plan goes.
  Object own(Status (*destroy)(Object), FunctionRef<Status(Object*)> create);
  Object describe(const Task::Operand& operand, const std::byte* address);
  Object describe(const Task& task, const Addresses& addresses, Compute compute);

  /// Destroys the latest first, since hipTensor's objects refer to those that they were made from.
  struct Objects : std::vector<Owned> {
    ~Objects() {
      while (!empty()) pop_back();
    }
  };

  const Functions& api_;
  Object handle_;
  Task::Kind kind_;
  DType dtype_;
  Objects objects_;
  std::uint64_t workspace_bytes_ = 0;
};

}  // namespace raddle::kernels::vendor
