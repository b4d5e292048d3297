#include "../dlpack.h"
#include "bindings.h"
#include "raddle/settings.h"

namespace raddle::python {

// Each is in the file of its name, and is called only from here.
void bind_runtime(nb::module_& module);
TensorClass bind_tensor(nb::module_& module);
void bind_host_data(nb::module_& module, TensorClass& tensor);
void bind_creation(nb::module_& module);
void bind_fft(nb::module_& module);
void bind_audio(nb::module_& module);
void bind_random(nb::module_& module);
void bind_elementwise(nb::module_& module, TensorClass& tensor);
void bind_manipulation(nb::module_& module, TensorClass& tensor);
void bind_cast(nb::module_& module);
void bind_complex(nb::module_& module);
void bind_shape(nb::module_& module, nb::module_& nn_module);
void bind_dtype_info(nb::module_& module);
void bind_linalg(nb::module_& module, nb::module_& linalg_module);
void bind_linalg_solvers(nb::module_& module, nb::module_& linalg_module);
void bind_einsum(nb::module_& module);
void bind_backends(nb::module_& module);
void bind_mask(nb::module_& module);
void bind_reduction(nb::module_& module);
void bind_indexing(nb::module_& module, TensorClass& tensor);
void bind_gather(nb::module_& module);
void bind_scan(nb::module_& module);
void bind_sort(nb::module_& module);
void bind_memory(nb::module_& module);
void bind_capture(nb::module_& module);
void bind_dlpack(nb::module_& module, TensorClass& tensor);
void bind_activation(nb::module_& module);
void bind_attention(nb::module_& module);
void bind_key_value_cache(nb::module_& module);
void bind_convolution(nb::module_& module);
void bind_embedding(nb::module_& module);
void bind_matmul(nb::module_& module, nb::module_& nn);
void bind_moe(nb::module_& module);
void bind_fused(nb::module_& module);
void bind_normalization(nb::module_& module);
void bind_pooling(nb::module_& module);
void bind_positional(nb::module_& module);
void bind_quant(nb::module_& module, nb::module_& core, nb::module_& nn);
void bind_io(nb::module_& module);
void bind_recurrent(nb::module_& module);
void bind_softmax(nb::module_& module);
void bind_insight(nb::module_& module);
void bind_shipping(nb::module_& module);
void bind_kernel(nb::module_& module);
void bind_distributed(nb::module_& module);

namespace {

void set_error(PyObject* type, const char* message) {
  // Unlike PyErr_SetString, this survives a file name that is not UTF-8.
  PyErr_Format(type, "%s", message);
}

PyObject* kernel_error = nullptr;
PyObject* cancelled_error = nullptr;

void translate_error(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const dlpack::SharingError& error) {
    set_error(PyExc_BufferError, error.what());
  } catch (const ValueError& error) {
    set_error(PyExc_ValueError, error.what());
  } catch (const TypeError& error) {
    set_error(PyExc_TypeError, error.what());
  } catch (const IndexError& error) {
    set_error(PyExc_IndexError, error.what());
  } catch (const MemoryError& error) {
    set_error(PyExc_MemoryError, error.what());
  } catch (const FileError& error) {
    set_error(PyExc_OSError, error.what());
  } catch (const KernelError& error) {
    set_error(kernel_error, error.what());
  } catch (const CancelledError& error) {
    set_error(cancelled_error, error.what());
  } catch (const InterruptedError& error) {
    if (PyErr_CheckSignals() == 0) set_error(PyExc_KeyboardInterrupt, error.what());
  } catch (const Error& error) {
    set_error(PyExc_RuntimeError, error.what());
  }
}

void bind_errors(nb::module_& module) {
  const auto define = [&](const std::string& name, const char* description) {
    PyObject* type =
        PyErr_NewExceptionWithDoc(("raddle._core." + name).c_str(), description, PyExc_RuntimeError, nullptr);
    if (type == nullptr) throw nb::python_error();
    module.attr(name.c_str()) = nb::handle(type);
    return type;
  };
  kernel_error =
      define("KernelError", "A mistake in a kernel of your own, with its line and the compiler's log.");
  cancelled_error = define("CancelledError", "The work behind a tensor was cancelled.");
}

void bind_dtypes(nb::module_& module) {
  nb::enum_<DType> dtype(module, "DType", "The type of a tensor's elements.");
  for (const DTypeInfo& info : dtype_table) dtype.value(info.name.data(), info.dtype);
  dtype.def_prop_ro("itemsize", &size_of, "The size of one element, in bytes.")
      .def("__str__", &dtype_name)
      .def("__repr__", [](DType self) { return "raddle." + dtype_name(self); });
}

/// A public module of the package itself, so that nothing in it carries the extension's private name.
nb::module_ package_module(const char* name, const char* description) {
  PyObject* created = PyImport_AddModule(name);
  if (created == nullptr) throw nb::python_error();
  auto module = nb::borrow<nb::module_>(created);
  module.doc() = description;
  return module;
}

}  // namespace

void raise(PyObject* type, const std::string& message) {
  set_error(type, message.c_str());
  throw nb::python_error();
}

}  // namespace raddle::python

NB_MODULE(_core, module) {
  using namespace raddle::python;
  // Borrowed memory's owners, and what they refer to, may rightly outlive the interpreter.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  module.attr("__version__") = raddle::version();

  bind_errors(module);
  bind_dtypes(module);
  bind_runtime(module);
  TensorClass tensor = bind_tensor(module);
  bind_host_data(module, tensor);
  bind_creation(module);
  bind_elementwise(module, tensor);
  bind_manipulation(module, tensor);
  bind_cast(module);
  bind_complex(module);
  bind_dtype_info(module);
  bind_mask(module);
  bind_reduction(module);
  bind_indexing(module, tensor);
  bind_gather(module);
  bind_scan(module);
  bind_sort(module);
  bind_memory(module);
  bind_capture(module);
  bind_dlpack(module, tensor);
  bind_insight(module);
  bind_shipping(module);

  nb::module_ nn =
      package_module("raddle.nn", "Neural-network operations, with PyTorch's names and layouts.");
  bind_activation(nn);
  bind_attention(nn);
  bind_key_value_cache(nn);
  bind_convolution(nn);
  bind_embedding(nn);
  bind_matmul(module, nn);
  bind_normalization(nn);
  bind_pooling(nn);
  bind_positional(nn);
  bind_shape(module, nn);
  bind_softmax(nn);
  nb::module_ linalg = package_module("raddle.linalg", "Products, norms and decompositions of matrices.");
  bind_linalg(module, linalg);
  bind_linalg_solvers(module, linalg);
  bind_einsum(module);
  nb::module_ backends =
      package_module("raddle.backends", "Vendors' tensor libraries, as candidates for autotune.");
  bind_backends(backends);
  nb::module_ quant = package_module("raddle.quant", "Tensors stored as narrow codes with scales.");
  bind_quant(quant, module, nn);
  bind_io(module);
  nb::module_ fft = package_module("raddle.fft", "Discrete Fourier transforms of any length.");
  bind_fft(fft);
  nb::module_ audio =
      package_module("raddle.audio", "Audio files, spectrograms and the features of speech models.");
  bind_audio(audio);
  nb::module_ moe = package_module("raddle.moe", "Mixtures of experts.");
  bind_moe(moe);
  bind_fused(nn);
  nb::module_ recurrent = package_module("raddle.recurrent", "Recurrences over time, which carry a state.");
  bind_recurrent(recurrent);
  nb::module_ random = package_module("raddle.random", "Random tensors, made on the device.");
  bind_random(random);
  nb::module_ kernel = package_module("raddle.kernel", "Kernels of your own, in the devices' languages.");
  bind_kernel(kernel);
  nb::module_ distributed =
      package_module("raddle.distributed", "Tensors between the processes of `mpirun`.");
  bind_distributed(distributed);
  allow_interruptions();
}
