#include "raddle/backends.h"

#include <nanobind/stl/filesystem.h>

#include "bindings.h"

namespace raddle::python {

void bind_backends(nb::module_& module) {
  using backends::Backend;
  nb::class_<Backend>(module, "Backend", "A library of contractions, reductions and permutations.")
      .def_ro("name", &Backend::name)
      .def_ro("version", &Backend::version)
      .def_prop_ro(
          "path",
          [](const Backend& self) {
            return self.path.empty() ? std::nullopt : std::optional<std::filesystem::path>(self.path);
          },
          "The file that was loaded; None for Raddle's own kernels.")
      .def("__repr__", [](const Backend& self) { return "Backend(" + self.name + " " + self.version + ")"; });
  module.def("cpu", &backends::cpu, "Raddle's own kernels, which are always there.");
  module.def("cuda", &backends::cuda, "None until `load_cutensor`. CUDA devices work without it.");
  module.def("rocm", &backends::rocm, "None until `load_hiptensor`.");
  for (const auto& [name, load] : {std::pair("load_cutensor", &backends::load_cutensor),
                                   std::pair("load_hiptensor", &backends::load_hiptensor)}) {
    const std::string signature = "def " + std::string(name) + "(path: str | os.PathLike[str]) -> Backend";
    module.def(
        name, [load = load](const std::filesystem::path& path) { return load(path.string()); }, "path"_a,
        nb::sig(signature.c_str()), without_gil,
        "Opens exactly this file, and lets autotune choose its kernels where they are the fastest.\n\nA "
        "failure raises OSError with the path and the cause, and changes nothing.");
  }
}

}  // namespace raddle::python
