// The caller's own memory, and the allocator.

#include "raddle/memory.h"
#include "host_data.h"

namespace raddle::python {
namespace {

Tensor borrow_address(std::uintptr_t data, const Shape& shape, DType dtype, const DeviceLike& device,
                      const std::optional<Strides>& strides, bool constant, bool read_only,
                      nb::handle owner) {
  const BorrowOptions options{.strides = strides,
                              .constant = constant,
                              .read_only = read_only,
                              .owner = python_owner(owner.inc_ref().ptr(), [](void* held) {
                                Py_DECREF(static_cast<PyObject*>(held));
                              })};
  const ReleasedGil released;
  return borrow(reinterpret_cast<void*>(data), shape, dtype, resolve(device), options);
}

void evaluate_into(const Tensor& value, nb::handle destination) {
  const TensorObject* given = tensor_object(destination);
  const Tensor target = given != nullptr ? Tensor(given->read()) : import_dlpack(destination, false);
  const ReleasedGil released;
  eval_into(value, target);
}

}  // namespace

void bind_memory(nb::module_& module) {
  module.def("borrow", &borrow_address, "data"_a, "shape"_a, dtype_argument(), "device"_a, nb::kw_only(),
             "strides"_a = nb::none(), "constant"_a = false, "read_only"_a = false, "owner"_a = nb::none(),
             "A tensor over the memory at the address `data`, which is not checked; prefer `from_dlpack`.\n\n"
             "`strides` are in elements. `owner` is kept alive until Raddle has finished with the memory.");
  module.def(
      "eval_into", &evaluate_into, "value"_a, "destination"_a,
      "Computes `value` into the memory of `destination`, with no copy.\n\nThat is a DLPack array, or a "
      "borrowed or exported tensor. The dtypes must match, and `value` broadcasts. On return the work is "
      "finished (on a GPU: on the current stream).");

  nb::class_<ExportedMemory>(module, "ExportedMemory", "A tensor's own memory, which lives as long as this.")
      .def_prop_ro(
          "data", [](const ExportedMemory& self) { return reinterpret_cast<std::uintptr_t>(self.data); },
          "The address of the first element.")
      .def_ro("read_only", &ExportedMemory::read_only);
  module.def("export_memory", &export_memory, "tensor"_a, without_gil,
             "Evaluates `tensor` and shares its memory, which Raddle treats as borrowed from then on.");

  module.def("trim", &trim, without_gil, "Returns cached memory to the devices.");
  module.def(
      "set_memory_limit",
      [](const DeviceLike& device, std::int64_t bytes) { set_memory_limit(resolve(device), bytes); },
      "device"_a, "bytes"_a, without_gil,
      "Caps what Raddle holds on `device`; 0 lifts the cap. Past it, MemoryError.");
}

}  // namespace raddle::python
