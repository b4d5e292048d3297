#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "raddle/dtype.h"
#include "raddle/export.h"

namespace raddle {

namespace runtime {
class Backend;
}

/// What a device is and what it offers.
struct DeviceInfo {
  std::string description;  ///< The processor's or the card's name.
  std::string compiler;     ///< What turns kernels into code for it.
  std::int64_t memory_bytes = 0;
  int compute_units = 0;  ///< Threads on a CPU, multiprocessors on a GPU.
  std::vector<std::string> features;

  std::vector<DType> dtypes = {};     ///< Those that its tensors can have.
  std::int64_t max_buffer_bytes = 0;  ///< The largest tensor.
  /// The most that a kernel sees through one binding. A larger tensor takes several.
  std::int64_t max_binding_bytes = 0;
  int max_bindings = 0;           ///< Of one kernel.
  int max_threads = 0;            ///< In one workgroup; 1 on a CPU.
  int subgroup_size = 0;          ///< 1 on a CPU, and on a GPU that offers no subgroups.
  std::int64_t shared_bytes = 0;  ///< For one workgroup.
  bool has_addresses = false;     ///< Its memory has pointers, which `borrow` and `export_memory` need.
  bool software = false;          ///< A GPU that the CPU imitates.
  bool unverified = false;        ///< Its runtime has not been run on real hardware by Raddle's authors.
};

/// Where a tensor lives and its operations run. Cheap to copy.
class RADDLE_API Device {
 public:
  /// The default device: see `set_default_device`.
  Device();
  /// `"cpu"`, or one of `"cuda"`, `"hip"`, `"metal"`, `"vulkan"` and `"webgpu"` with an optional index, as in
  /// `"vulkan:1"`. `"interpreter"` is the slow reference that simulates a GPU, and `"interpreter:1"` the same
  /// within WebGPU's baseline limits.
  /// Throws ValueError for an unknown name, and DeviceError, with the reason, for an absent device.
  explicit Device(std::string_view name);

  static Device cpu();
  /// The fastest real device: see `why_passed_over`.
  static Device best();

  /// For example `"cpu"` or `"vulkan:0"`; `"vulkan:adopted-0"` for a device that was taken from a renderer.
  const std::string& name() const;
  /// For example `"cpu"` or `"vulkan"`.
  std::string_view runtime_name() const;
  /// The position among its runtime's devices.
  int index() const;
  DeviceInfo info() const;
  /// Whether its tensors can have this dtype. Making one that it lacks throws TypeError.
  bool supports(DType dtype) const;

  friend bool operator==(Device a, Device b) = default;

 private:
  friend class runtime::Backend;
  explicit Device(runtime::Backend* backend) : backend_(backend) {}

  runtime::Backend* backend_;
};

/// Every device of every runtime but the interpreter, the CPU first.
RADDLE_API std::vector<Device> devices();

/// Why `Device::best()` never picks this device; empty if it may. A software GPU is passed over, and so is an
/// unverified one that fails a quick known-answer test, which the first call runs.
RADDLE_API std::string why_passed_over(Device device);

struct RuntimeStatus {
  std::string name;
  bool available = false;
  std::string reason;  ///< Why it is not available.
};

/// Every runtime that has real devices, whether or not it works on this machine.
RADDLE_API std::vector<RuntimeStatus> runtimes();

/// Adds the runtime in a shared library that implements raddle/outside_runtime.h, and gives its devices. They
/// are used when they are named, and are never `Device::best()`. It opens exactly this file; a second call
/// for it gives the same. Throws FileError, with the path and the cause, and then changes nothing.
/// `RADDLE_RUNTIMES` loads a list of them, with colons between.
RADDLE_API std::vector<Device> load_runtime(const std::string& path);

/// Replaces the default device, which starts as `RADDLE_DEVICE` or else `Device::best()`.
RADDLE_API void set_default_device(Device device);
RADDLE_API Device default_device();

}  // namespace raddle
