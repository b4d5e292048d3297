#include "runtime/backend.h"

#include <atomic>

#include "core/fail.h"
#include "runtime/forks.h"

namespace raddle::runtime {
namespace {

int next_id() {
  static std::atomic<int> count = 0;
  const int id = count++;
  if (id >= max_devices) fail<DeviceError>("more than {} devices were found.", max_devices);
  return id;
}

}  // namespace

Backend::Backend(std::string_view runtime, int index, bool numbered)
    : runtime_(runtime),
      name_(numbered ? text("{}:{}", runtime, index) : runtime_),
      index_(index),
      id_(next_id()) {
  watch_for_forks(*this);
}

std::unique_ptr<CommandStream> Backend::adopt_stream(void* /*native_handle*/) {
  fail<ValueError>("Stream::adopt: {} has no native streams.", name_);
}

std::unique_ptr<Executable> Backend::build_native(const NativeKernel& kernel) {
  fail<DeviceError>("{}: cannot compile the native kernel {}.", name_, kernel.entry);
}

std::unique_ptr<Executable> Backend::build_hand_written(const codegen::HandWritten& /*kernel*/) {
  fail<DeviceError>("{}: takes no hand-written source.", name_);
}

TensorMap Backend::encode_tensor_map(const TensorMapRequest& /*request*/) {
  fail<DeviceError>("{}: has no tensor maps.", name_);
}

}  // namespace raddle::runtime
