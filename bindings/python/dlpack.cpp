// DLPack in both directions: the versioned capsules of 1.x, and the legacy ones.

#include <nanobind/stl/pair.h>

#include "../dlpack.h"
#include "host_data.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/memory.h"
#include "raddle/stream.h"

namespace raddle::python {
namespace {

using dlpack::LegacyTensor;
using dlpack::place_of;
using dlpack::VersionedTensor;
using DLDevice = std::pair<int, int>;  // The kind, then the index.

template <typename Managed>
constexpr const char* capsule_name =
    std::is_same_v<Managed, LegacyTensor> ? "dltensor" : "dltensor_versioned";
template <typename Managed>
constexpr const char* used_name =
    std::is_same_v<Managed, LegacyTensor> ? "used_dltensor" : "used_dltensor_versioned";

// The protocol's special streams. Its number for CUDA's legacy default stream is the driver's own. ROCm's
// default stream is 0, and it has no use for 1 and 2.
constexpr std::intptr_t no_synchronization = -1;
constexpr std::intptr_t legacy_default_stream = 1;
constexpr std::intptr_t per_thread_stream = 2;

DLDevice to_dlpack(Device device) { return {place_of(device).type, place_of(device).index}; }
Device from_dlpack(DLDevice device) { return dlpack::device_at({device.first, device.second}); }

std::intptr_t stream_number(Device device, std::intptr_t handle) {
  return handle == 0 && to_dlpack(device).first == dlpack::cuda ? legacy_default_stream : handle;
}

bool names_stream(Device device, std::intptr_t number) {
  const int kind = to_dlpack(device).first;
  if (kind == dlpack::host || number < 0) return number == no_synchronization;
  return kind != dlpack::rocm || (number != legacy_default_stream && number != per_thread_stream);
}

std::intptr_t current_stream_number(Device device) {
  return stream_number(device, reinterpret_cast<std::intptr_t>(Stream::current(device).native_handle()));
}

template <typename Managed>
nb::object make_capsule(std::unique_ptr<Managed, dlpack::CallDeleter> held) {
  PyObject* capsule = PyCapsule_New(held.get(), capsule_name<Managed>, [](PyObject* self) {
    // A consumer renames the capsule when it takes over.
    if (PyCapsule_IsValid(self, capsule_name<Managed>) == 0) return;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(self, capsule_name<Managed>));
    unused->deleter(unused);
  });
  if (capsule == nullptr) throw nb::python_error();
  std::ignore = held.release();
  return nb::steal(capsule);
}

/// Makes the consumer's stream wait for what is on the current one.
void hand_over(Device device, std::intptr_t consumer) {
  if (consumer == no_synchronization || consumer == current_stream_number(device)) return;
  Stream::adopt(device, reinterpret_cast<void*>(consumer)).wait(Stream::current(device).record());
}

nb::object export_dlpack(Tensor x, std::optional<std::intptr_t> stream,
                         std::optional<std::pair<int, int>> version, std::optional<DLDevice> wanted_device,
                         std::optional<bool> make_copy) {
  const Device device = from_dlpack(wanted_device ? *wanted_device : to_dlpack(x.device()));
  const bool on_host = device == Device::cpu();
  const bool versioned = version && version->first >= 1;
  bool copied = make_copy == true || device != x.device();
  if (copied && make_copy == false) {
    raise(PyExc_BufferError, "__dlpack__: moving to " + device.name() + " needs a copy, but copy=False.");
  }
  if (stream && !names_stream(device, *stream)) {
    throw ValueError("__dlpack__: " + std::to_string(*stream) + " is no stream of " + device.name() + ".");
  }

  ExportedMemory memory;
  {
    const ReleasedGil released;
    if (copied) x = device == x.device() ? copy(x) : x.to_device(device);
    memory = export_memory(x);
    // A legacy capsule cannot say that its memory is read-only.
    if (memory.read_only && !versioned && make_copy != false) {
      x = copy(x);
      memory = export_memory(x);
      copied = true;
    }
    if (!on_host) hand_over(device, stream_number(device, stream.value_or(0)));
  }
  if (versioned) {
    auto managed = dlpack::wrap<VersionedTensor>(x, memory);
    managed->flags |= copied ? dlpack::copied_flag : 0;
    return make_capsule(std::move(managed));
  }
  if (memory.read_only) {
    raise(PyExc_BufferError,
          "__dlpack__: read-only memory needs max_version=(1, 0) or a copy, but copy=False.");
  }
  return make_capsule(dlpack::wrap<LegacyTensor>(x, memory));
}

nb::object request_capsule(nb::handle source) {
  if (!nb::hasattr(source, "__dlpack__")) {
    throw TypeError("from_dlpack: " + class_name(source) +
                    " does not support DLPack. Use asarray to copy it.");
  }
  const Device device = from_dlpack(nb::cast<DLDevice>(source.attr("__dlpack_device__")()));
  const nb::object stream = device == Device::cpu() ? nb::none() : nb::cast(current_stream_number(device));
  try {
    return source.attr("__dlpack__")("stream"_a = stream, "max_version"_a = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    // Producers from before 1.0 don't know the keyword.
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return source.attr("__dlpack__")("stream"_a = stream);
}

template <typename Managed>
Tensor consume(nb::handle capsule, bool constant) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), capsule_name<Managed>));
  dlpack::Borrowing source(*managed, constant);
  PyCapsule_SetName(capsule.ptr(), used_name<Managed>);
  source.options.owner = python_owner(managed, [](void* held) {
    auto* finished = static_cast<Managed*>(held);
    if (finished->deleter != nullptr) finished->deleter(finished);
  });
  const ReleasedGil released;
  return borrow(source.data, source.shape, source.dtype, source.device, source.options);
}

Tensor import_to(nb::handle source, const std::optional<DeviceLike>& device, std::optional<bool> make_copy,
                 bool constant) {
  // A copy is a snapshot, whatever the caller promises about the source.
  Tensor borrowed = import_dlpack(source, constant && make_copy != true);
  const ReleasedGil released;
  const Device target = device ? resolve(device) : borrowed.device();
  if (target == borrowed.device()) return make_copy == true ? copy(borrowed) : borrowed;
  if (make_copy == false) {
    throw ValueError("from_dlpack: moving from " + borrowed.device().name() + " to " + target.name() +
                     " needs a copy, but copy=False.");
  }
  return borrowed.to_device(target);
}

}  // namespace

Tensor import_dlpack(nb::handle source, bool constant) {
  const nb::object capsule =
      PyCapsule_CheckExact(source.ptr()) ? nb::borrow(source) : request_capsule(source);
  if (PyCapsule_IsValid(capsule.ptr(), capsule_name<VersionedTensor>) != 0) {
    return consume<VersionedTensor>(capsule, constant);
  }
  if (PyCapsule_IsValid(capsule.ptr(), capsule_name<LegacyTensor>) != 0) {
    return consume<LegacyTensor>(capsule, constant);
  }
  throw ValueError("from_dlpack: this is no DLPack capsule, or it has been used already.");
}

void bind_dlpack(nb::module_& module, TensorClass& tensor) {
  tensor
      .def("__dlpack__", &export_dlpack, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none(), "Evaluates the tensor and shares its memory.")
      .def("__dlpack_device__", [](const Tensor& self) { return to_dlpack(self.device()); });
  module.def(
      "from_dlpack", &import_to, "x"_a, nb::kw_only(), "device"_a = nb::none(), "copy"_a = nb::none(),
      "constant"_a = false,
      "A tensor over another library's array, on its device and with no copy.\n\nEach operation on it is "
      "finished (on a GPU: put on the current stream) before it returns. `constant=True` promises that "
      "the memory will not change, which lets operations wait and fuse.");
}

}  // namespace raddle::python
