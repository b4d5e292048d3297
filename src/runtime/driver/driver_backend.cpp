#include "runtime/driver/driver_backend.h"

#include <algorithm>

#include "core/fail.h"
#include "runtime/driver/stream.h"

namespace raddle::runtime::driver {

void* DriverBackend::allocate(std::int64_t bytes) {
  const ContextScope scope(context());
  Address address = 0;
  const Result result = api_.allocate(&address, std::max<std::int64_t>(bytes, 1));
  return api_.check_unless(Result::out_of_memory, result, "allocate memory") ? pointer_to(address) : nullptr;
}

void DriverBackend::free(void* memory, std::int64_t /*bytes*/) noexcept {
  // The driver does not promise that freeing waits.
  context().clean_up_when_idle([&](const Api& api) { return api.free(address_of(memory)); });
}

SharedWords DriverBackend::allocate_shared_words(int count) {
  const ContextScope scope(context());
  void* host = nullptr;
  api_.check(api_.allocate_host(&host, std::max(count, 1) * sizeof(std::int32_t),
                                host_memory_portable | host_memory_mapped | coherence_),
             "allocate pinned memory");
  auto* words = static_cast<std::int32_t*>(host);
  std::fill_n(words, count, 0);
  Address address = 0;
  api_.check(api_.get_mapped_address(&address, host, 0), "map pinned memory");
  return {.host = words, .memory = pointer_to(address)};
}

void DriverBackend::check_borrowed(const void* memory) {
  if (memory == nullptr) return;  // An empty array has no memory.
  const ContextScope scope(context());
  const PointerFacts facts = context().inspect(memory);
  if (facts.kind == PointerFacts::Kind::managed) return;
  if (facts.kind != PointerFacts::Kind::device) {
    fail<ValueError>("{}: the pointer {} is not device memory. Is it a host pointer?", name(), memory);
  }
  if (facts.device_ordinal != index()) {
    fail<ValueError>("{}: the pointer {} is memory of {}:{}.", name(), memory, api_.runtime,
                     facts.device_ordinal);
  }
}

std::unique_ptr<CommandStream> DriverBackend::create_stream(bool is_default) {
  return driver::create_stream(context(), is_default);
}

std::unique_ptr<CommandStream> DriverBackend::adopt_stream(void* native_handle) {
  return driver::adopt_stream(context(), static_cast<StreamHandle>(native_handle));
}

void DriverBackend::require_room(const std::string& entry, const KernelShape& shape) const {
  if (shape.shared_bytes > capabilities().shared_bytes) {
    fail<DeviceError>("{}: {} needs {} bytes of shared memory; the limit is {}.", name(), entry,
                      shape.shared_bytes, capabilities().shared_bytes);
  }
  if (shape.threads > capabilities().max_threads) {
    fail<DeviceError>("{}: {} needs {} threads in a workgroup; the limit is {}.", name(), entry,
                      shape.threads, capabilities().max_threads);
  }
}

std::vector<std::unique_ptr<Backend>> open_devices(const Api& api, const char* none_found,
                                                   FunctionRef<std::unique_ptr<Backend>(int)> open) {
  int count = 0;
  api.check_unless(Result::no_device, api.get_device_count(&count), "count the devices");
  std::vector<std::unique_ptr<Backend>> backends;
  std::string reason = none_found;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    try {
      backends.push_back(open(ordinal));
    } catch (const DeviceError& error) {
      reason = error.what();
    }
  }
  if (backends.empty()) throw DeviceError(reason);
  return backends;
}

}  // namespace raddle::runtime::driver
