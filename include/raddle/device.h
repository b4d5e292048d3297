#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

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
};

/// Where a tensor lives and its operations run. Cheap to copy.
class RADDLE_API Device {
 public:
  /// The default device: see `set_default_device`.
  Device();
  /// `"cpu"`, `"cuda"`, `"cuda:1"`, or `"interpreter"`, the slow reference that simulates a GPU.
  /// Throws ValueError for an unknown name, and DeviceError, with the reason, for an absent device.
  explicit Device(std::string_view name);

  static Device cpu();
  /// The fastest real device.
  static Device best();

  /// For example `"cpu"` or `"cuda:0"`.
  const std::string& name() const;
  /// For example `"cpu"` or `"cuda"`.
  std::string_view runtime_name() const;
  /// The position among its runtime's devices.
  int index() const;
  DeviceInfo info() const;

  friend bool operator==(Device a, Device b) = default;

 private:
  friend class runtime::Backend;
  explicit Device(runtime::Backend* backend) : backend_(backend) {}

  runtime::Backend* backend_;
};

/// Every real device, the CPU first.
RADDLE_API std::vector<Device> devices();

struct RuntimeStatus {
  std::string name;
  bool available = false;
  std::string reason;  ///< Why it is not available.
};

/// Every runtime that has real devices, whether or not it works on this machine.
RADDLE_API std::vector<RuntimeStatus> runtimes();

/// Replaces the default device, which starts as `RADDLE_DEVICE` or else `Device::best()`.
RADDLE_API void set_default_device(Device device);
RADDLE_API Device default_device();

}  // namespace raddle
