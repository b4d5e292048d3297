// Devices, streams, settings and counters.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "raddle/settings.h"
#include "raddle/stats.h"
#include "raddle/stream.h"

namespace raddle::python {
namespace {

template <typename T>
void def_equality(nb::class_<T>& type) {
  type.def(
      "__eq__", [](const T& a, const T& b) { return a == b; }, nb::is_operator(),
      nb::sig("def __eq__(self, other: object, /) -> bool"));
}

void bind_devices(nb::module_& module) {
  nb::class_<DeviceInfo>(module, "DeviceInfo", "What a device is and what it offers.")
      .def_ro("description", &DeviceInfo::description, "The processor's or the card's name.")
      .def_ro("compiler", &DeviceInfo::compiler, "What turns kernels into code for it.")
      .def_ro("memory_bytes", &DeviceInfo::memory_bytes)
      .def_ro("compute_units", &DeviceInfo::compute_units, "Threads on a CPU, multiprocessors on a GPU.")
      .def_ro("features", &DeviceInfo::features)
      .def_ro("dtypes", &DeviceInfo::dtypes, "Those that its tensors can have.")
      .def_ro("max_buffer_bytes", &DeviceInfo::max_buffer_bytes, "The largest tensor.")
      .def_ro("max_binding_bytes", &DeviceInfo::max_binding_bytes,
              "The most that a kernel sees through one binding. A larger tensor takes several.")
      .def_ro("max_bindings", &DeviceInfo::max_bindings, "Of one kernel.")
      .def_ro("max_threads", &DeviceInfo::max_threads, "In one workgroup; 1 on a CPU.")
      .def_ro("subgroup_size", &DeviceInfo::subgroup_size,
              "1 on a CPU, and on a GPU that offers no subgroups.")
      .def_ro("shared_bytes", &DeviceInfo::shared_bytes, "For one workgroup.")
      .def_ro("has_addresses", &DeviceInfo::has_addresses,
              "Its memory has pointers, which `borrow`, `export_memory` and DLPack need.")
      .def_ro("software", &DeviceInfo::software, "A GPU that the CPU imitates.")
      .def_ro("unverified", &DeviceInfo::unverified,
              "Its runtime has not been run on real hardware by Raddle's authors.");

  nb::class_<Device> device(module, "Device", "Where a tensor lives and its operations run.");
  device
      .def(
          "__init__",
          [](Device* self, const std::optional<DeviceLike>& name) { new (self) Device(resolve(name)); },
          "name"_a = nb::none(), without_gil,
          "The device called 'cpu', 'cuda', 'hip', 'metal', 'vulkan', 'webgpu' or 'interpreter', with an "
          "optional index as in 'vulkan:1'; with no name, the default device.")
      .def_static("cpu", &Device::cpu, without_gil)
      .def_static("best", &Device::best, without_gil, "The fastest real device.")
      .def_prop_ro("name", &Device::name, "For example 'cpu' or 'vulkan:0'.")
      .def_prop_ro("runtime_name", &Device::runtime_name, "For example 'cpu' or 'vulkan'.")
      .def_prop_ro("index", &Device::index, "The position among its runtime's devices.")
      .def("info", &Device::info, without_gil)
      .def("supports", &Device::supports, dtype_argument(), without_gil,
           "Whether its tensors can have this dtype. Making one that it lacks raises TypeError.")
      .def("__hash__", [](Device self) { return std::hash<std::string>()(self.name()); })
      .def(
          "__reduce__",
          [](Device self) { return nb::make_tuple(nb::type<Device>(), nb::make_tuple(self.name())); },
          nb::sig("def __reduce__(self) -> tuple[type[Device], tuple[str]]"))
      .def("__str__", &Device::name)
      .def("__repr__", [](Device self) { return "Device('" + self.name() + "')"; });
  def_equality(device);

  nb::class_<RuntimeStatus>(module, "RuntimeStatus", "Whether a runtime works on this machine.")
      .def_ro("name", &RuntimeStatus::name)
      .def_ro("available", &RuntimeStatus::available)
      .def_ro("reason", &RuntimeStatus::reason, "Why it is not available.");

  module.def("devices", &devices, without_gil, "Every device but the interpreter, the CPU first.");
  module.def(
      "why_passed_over", [](const DeviceLike& chosen) { return why_passed_over(resolve(chosen)); },
      "device"_a, without_gil, "Why `Device.best()` never picks this device; '' if it may.");
  module.def("runtimes", &runtimes, without_gil, "Every runtime, whether or not it works on this machine.");
  module.def(
      "load_runtime", [](const std::filesystem::path& path) { return load_runtime(path.string()); }, "path"_a,
      without_gil,
      "Adds the runtime in a shared library that implements raddle/outside_runtime.h, and gives its "
      "devices.");
  module.def("default_device", &default_device, without_gil, "Where new tensors go unless told otherwise.");
  module.def(
      "set_default_device", [](const DeviceLike& chosen) { set_default_device(resolve(chosen)); }, "device"_a,
      without_gil, "Replaces the default device, which starts as RADDLE_DEVICE or else the fastest one.");
}

struct EnteredStream {
  Stream stream;
  StreamScope scope;
  std::unique_ptr<EnteredStream> outer;
};

/// The innermost `with` block of this thread.
std::unique_ptr<EnteredStream>& entered_stream() {
  thread_local std::unique_ptr<EnteredStream> innermost;
  return innermost;
}

void enter(const Stream& stream) {
  std::unique_ptr<EnteredStream> entered(new EnteredStream{stream, StreamScope(stream), nullptr});
  entered->outer = std::move(entered_stream());
  entered_stream() = std::move(entered);
}

void leave(const Stream& stream) {
  if (!entered_stream() || entered_stream()->stream != stream) {
    throw ValueError("Stream: leave streams on the thread that entered them, the innermost first.");
  }
  const std::unique_ptr<EnteredStream> left = std::move(entered_stream());
  entered_stream() = std::move(left->outer);
}

void eval_arguments(const nb::args& arguments) {
  const auto tensor_of = [](nb::handle argument) {
    const TensorObject* object = tensor_object(argument);
    if (object == nullptr) throw TypeError("eval: takes tensors, not " + class_name(argument) + ".");
    return object->read();
  };
  if (arguments.size() == 1) {
    // The usual case stays off the heap.
    const Tensor tensor = tensor_of(arguments[0]);
    const ReleasedGil released;
    return eval(tensor);
  }
  std::vector<Tensor> tensors;
  tensors.reserve(arguments.size());
  for (const nb::handle argument : arguments) tensors.push_back(tensor_of(argument));
  const ReleasedGil released;
  eval(std::span<const Tensor>(tensors));
}

void bind_streams(nb::module_& module) {
  nb::class_<Event>(module, "Event", "A point in a stream's work.")
      .def("done", &Event::done, without_gil, "Whether the device has passed it.")
      .def("synchronize", &Event::synchronize, without_gil, "Waits until the device has passed it.")
      .def("seconds_since", &Event::seconds_since, "start"_a, without_gil,
           "Waits for this event, and gives the device's time since `start`.");

  nb::class_<Stream> stream(module, "Stream",
                            "An ordered queue of work on one device.\n\nInside `with stream:`, this thread's "
                            "operations on that device go to it. A tensor may be used on any stream.");
  stream
      .def(
          "__init__",
          [](Stream* self, const std::optional<DeviceLike>& device) { new (self) Stream(resolve(device)); },
          "device"_a = nb::none(), without_gil)
      .def_static(
          "adopt",
          [](const DeviceLike& device, std::uintptr_t handle) {
            return Stream::adopt(resolve(device), reinterpret_cast<void*>(handle));
          },
          "device"_a, "native_handle"_a, without_gil,
          "Runs on the caller's own cudaStream_t or hipStream_t, which must outlive this stream and the "
          "tensors made on it.")
      .def_static(
          "current", [](const std::optional<DeviceLike>& device) { return Stream::current(resolve(device)); },
          "device"_a = nb::none(), without_gil, "The stream that this thread's operations on `device` go to.")
      .def_prop_ro("device", &Stream::device)
      .def_prop_ro(
          "native_handle",
          [](const Stream& self) { return reinterpret_cast<std::uintptr_t>(self.native_handle()); },
          "The cudaStream_t or hipStream_t; 0 on the CPU.")
      .def("flush", &Stream::flush, without_gil, "Submits the queued work.")
      .def("synchronize", &Stream::synchronize, without_gil, "Submits the queued work and waits for it.")
      .def("record", &Stream::record, without_gil, "Submits the queued work and marks its end.")
      .def("wait", &Stream::wait, "event"_a, without_gil,
           "Holds this stream's later work back until `event`.")
      .def("cancel", &Stream::cancel, without_gil,
           "Drops the work that has not been submitted. Its tensors then raise CancelledError.")
      .def("set_submission_limit", &Stream::set_submission_limit, "seconds"_a, without_gil,
           "The device then gets about this many seconds of kernels at a time; 0 lifts the limit.")
      .def("step", &Stream::step, without_gil,
           "Submits one such slice if the last has finished. Returns True once all the work has run.")
      .def(
          "__enter__",
          [](const Stream& self) -> const Stream& {
            enter(self);
            return self;
          },
          nb::rv_policy::none, without_gil)
      .def(
          "__exit__",
          [](const Stream& self, const nb::args&) {
            const ReleasedGil released;
            leave(self);
          },
          nb::sig("def __exit__(self, *exception: object) -> None"))
      .def("__hash__", [](const Stream& self) { return std::hash<void*>()(self.native_handle()); });
  def_equality(stream);

  module.def("eval", &eval_arguments, nb::sig("def eval(*tensors: Tensor) -> None"),
             "Submits the work that these tensors wait for. It does not wait for a GPU to finish.");
  module.def("synchronize", &synchronize, without_gil, "Submits the work of every stream and waits for it.");
}

void bind_settings(nb::module_& module) {
  module.def("set_fusion", &set_fusion, "enabled"_a, "Off gives one kernel for each operation.");
  module.def("fusion_enabled", &fusion_enabled, "Starts from RADDLE_FUSION.");
  module.def("set_autotune", &set_autotune, "enabled"_a,
             "Off leaves every choice to the heuristics, so each run gives the same bits.");
  module.def("autotune_enabled", &autotune_enabled, "Starts from RADDLE_AUTOTUNE.");
  module.def("set_cpu_jit", &set_cpu_jit, "enabled"_a,
             "Off keeps LLVM out of the process. Call it before the first use of any device.");
  module.def("cpu_jit_enabled", &cpu_jit_enabled, "Starts from RADDLE_CPU_JIT.");
  module.def("set_threads", &set_threads, "count"_a,
             "Sets the threads that CPU kernels use; 0 asks for all that the process may use.");
  module.def("threads", &threads, "The threads that CPU kernels use. Starts from RADDLE_THREADS.");
  module.def(
      "set_cache_dir", [](const std::filesystem::path& path) { set_cache_dir(path.string()); }, "path"_a,
      "Sets where binaries and tuning results are kept; '' keeps nothing on disk.");
  module.def("cache_dir", &cache_dir, "Starts from RADDLE_CACHE_DIR.");

  module.def(
      "stats",
      [] {
        const Stats now = stats();
        nb::dict counters;
        counters["kernels_launched"] = now.kernels_launched;
        counters["kernels_compiled"] = now.kernels_compiled;
        counters["tuning_trials"] = now.tuning_trials;
        counters["bytes_in_use"] = now.bytes_in_use;
        counters["bytes_peak"] = now.bytes_peak;
        counters["bytes_cached"] = now.bytes_cached;
        counters["bytes_copied"] = now.bytes_copied;
        return counters;
      },
      nb::sig("def stats() -> dict[str, int]"),
      "The process's counters: kernels_launched, kernels_compiled, tuning_trials, bytes_in_use, bytes_peak, "
      "bytes_cached and bytes_copied.");
  module.def("reset_peak_memory", &reset_peak_memory, "Lowers bytes_peak to bytes_in_use.");
}

}  // namespace

Device resolve(const std::optional<DeviceLike>& device) {
  if (!device) return {};
  return std::visit([](const auto& chosen) { return Device(chosen); }, *device);
}

void bind_runtime(nb::module_& module) {
  bind_devices(module);
  bind_streams(module);
  bind_settings(module);
}

}  // namespace raddle::python
