#include "runtime/webgpu/adapter.h"

#include <algorithm>
#include <thread>

#include "core/fail.h"

namespace raddle::runtime::webgpu {
namespace {

constexpr std::uint32_t intel = 0x8086;

int typical_compute_units(AdapterType type) {
  // Splitting work too finely costs little, and too coarsely a lot, so these are on the high side.
  if (type == AdapterType::cpu) return static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U));
  return type == AdapterType::discrete ? 128 : 32;
}

}  // namespace

Adapter::Adapter(Owned<AdapterHandle> given) : handle(std::move(given)) {
  AdapterInfo info;
  api().get_adapter_info(handle.get(), &info);
  description = info.device.view();
  driver = text("{} {}", info.vendor.view(), info.description.view());
  type = info.type;
  compute_units = typical_compute_units(type);
  // Intel's drivers choose 8, 16 or 32 for each shader, and others 32 or more.
  least_subgroup_size = info.vendor_id == intel ? 8 : 32;
  // Metal may rewrite the whole vector.
  stores_components = info.backend == BackendType::vulkan;
  api().free_adapter_info(info);
}

std::vector<Feature> Adapter::features() const {
  std::vector<Feature> found(useful_features.begin(), useful_features.end());
  std::erase_if(found, [&](Feature feature) { return api().adapter_has(handle.get(), feature) == 0; });
  return found;
}

Owned<DeviceHandle> Adapter::request_device(bool baseline) const {
  const std::vector<Feature> wanted = baseline ? std::vector<Feature>() : features();
  Limits limits;
  api().get_adapter_limits(handle.get(), &limits);
  // In a request, all ones would mean the default.
  limits.buffer_bytes = std::min(limits.buffer_bytes, UINT64_MAX / 2);
  // The handlers that wgpu-native would install end the process. `Context` learns of both in other ways.
  const DeviceDescriptor descriptor{
      .feature_count = wanted.size(),
      .features = wanted.data(),
      .limits = baseline ? nullptr : &limits,
      .lost = {.function = [](const DeviceHandle*, std::uint32_t, StringView, void*, void*) {}},
      .uncaptured = {.function = [](const DeviceHandle*, ErrorType, StringView, void*, void*) {}}};

  struct Answer {
    Owned<DeviceHandle> device;
    std::array<char, 512> message = {};
  } answer;
  const auto take = [](Status status, DeviceHandle device, StringView message, void* first,
                       void* /*second*/) {
    auto& into = *static_cast<Answer*>(first);
    if (status == Status::success) into.device.reset(device);
    message.view().copy(into.message.data(), into.message.size() - 1);
  };
  // wgpu-native answers before it returns.
  api().request_device(handle.get(), &descriptor, {.function = take, .first = &answer});
  if (!answer.device) fail<DeviceError>("webgpu: could not open {}: {}", description, answer.message.data());
  return std::move(answer.device);
}

std::vector<Adapter> list_adapters() {
  // Any flag at all replaces the defaults, which compile shaders that check indirect commands.
  const InstanceExtras extras{.backends = primary_backends, .flags = discard_labels};
  const InstanceDescriptor descriptor{.next = &extras.chain};
  // Its adapters keep it alive.
  const Owned<InstanceHandle> instance(api().create_instance(&descriptor));
  if (!instance) fail<DeviceError>("wgpu-native did not start.");
  // Each call lists the adapters anew, and the second has no bound, so there is room for late arrivals.
  constexpr std::size_t spare = 16;
  std::vector<AdapterHandle> handles(api().list_adapters(instance.get(), nullptr, nullptr) + spare);
  handles.resize(api().list_adapters(instance.get(), nullptr, handles.data()));

  std::vector<Adapter> adapters;
  adapters.reserve(handles.size());
  for (AdapterHandle handle : handles) adapters.emplace_back(Owned<AdapterHandle>(handle));
  const auto rank = [](const Adapter& adapter) {
    return adapter.type == AdapterType::discrete ? 0 : adapter.type == AdapterType::cpu ? 2 : 1;
  };
  std::stable_sort(adapters.begin(), adapters.end(),
                   [&](const Adapter& a, const Adapter& b) { return rank(a) < rank(b); });
  return adapters;
}

}  // namespace raddle::runtime::webgpu
