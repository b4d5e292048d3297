// Bundles, the cache, and control over compilation and tuning.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/vector.h>

#include "arguments.h"
#include "raddle/bundle.h"
#include "raddle/cache.h"
#include "raddle/tuning.h"

namespace raddle::python {
namespace {

using Path = std::filesystem::path;

void bind_bundles(nb::module_& module) {
  nb::class_<BundlePart>(module, "BundlePart", "What a bundle has from one release for one target.")
      .def_ro("release", &BundlePart::release)
      .def_ro("target", &BundlePart::target)
      .def_ro("binaries", &BundlePart::binaries)
      .def_ro("tuning_results", &BundlePart::tuning_results)
      .def_ro("bytes", &BundlePart::bytes);
  nb::class_<BundleInfo>(module, "BundleInfo", "What a bundle holds.")
      .def_ro("format_version", &BundleInfo::format_version)
      .def_ro("parts", &BundleInfo::parts);
  const auto def = [&](const char* name, BundleInfo (*function)(const std::string&),
                       const char* description) {
    module.def(
        name, [function](const Path& path) { return function(path.string()); }, "path"_a, without_gil,
        description);
  };
  def("save_bundle", save_bundle,
      "Writes the binaries and tuning results that this process has used so far.");
  def("load_bundle", load_bundle,
      "Lets a bundle answer before the cache, the compilers and autotune.\n\nIt holds machine code, so load "
      "only "
      "one that you trust. Where a compiler is not installed, call it before the first use of any device.");
  def("inspect_bundle", inspect_bundle, "Checks a bundle and describes it, and uses none of it.");
  module.def(
      "merge_bundles",
      [](const std::vector<Path>& sources, const Path& path) {
        return merge_bundles(std::vector<std::string>(sources.begin(), sources.end()), path.string());
      },
      "sources"_a, "path"_a, without_gil,
      "Writes every entry of `sources` to `path`, which may be one of them.");
}

void bind_cache(nb::module_& module) {
  nb::class_<CacheInfo>(module, "CacheInfo", "The binaries and tuning results in `cache_dir()`.")
      .def_ro("entries", &CacheInfo::entries)
      .def_ro("bytes", &CacheInfo::bytes)
      .def_ro("limit_bytes", &CacheInfo::limit_bytes, "Past this it prunes itself.")
      .def_ro("problem", &CacheInfo::problem, "Why nothing new can be kept there; empty if it can.");
  module.def("cache_info", &cache_info, without_gil, "What is in `cache_dir()`.");
  module.def("prune_cache", &prune_cache, "max_bytes"_a, without_gil,
             "Removes the entries that were used longest ago, down to `max_bytes`; 0 clears the cache.");
}

void set_callback(const std::optional<nb::callable>& callback) {
  if (!callback) return set_tuning_callback({});
  const std::shared_ptr<void> function = python_owner(
      callback->inc_ref().ptr(), [](void* object) { Py_DECREF(static_cast<PyObject*>(object)); });
  set_tuning_callback([function](const TuningProgress& progress) {
    const nb::gil_scoped_acquire acquired;
    const nb::handle callable(static_cast<PyObject*>(function.get()));
    try {
      callable(TuningProgress(progress));
    } catch (nb::python_error& error) {
      error.discard_as_unraisable(callable);
    }
  });
}

void bind_tuning(nb::module_& module) {
  module.def("set_tuning_budget", &set_tuning_budget, "seconds"_a,
             "The seconds that trials may take from now on. Once they are spent, the heuristics choose.");
  module.def("tuning_budget", &tuning_budget,
             "What is left of it. Starts from RADDLE_TUNING_BUDGET, or is infinite.");
  nb::class_<TuningProgress>(module, "TuningProgress", "How far the trials for one problem are.")
      .def_ro("operation", &TuningProgress::operation)
      .def_ro("device", &TuningProgress::device)
      .def_ro("step", &TuningProgress::step)
      .def_ro("steps", &TuningProgress::steps)
      .def_ro("seconds", &TuningProgress::seconds);
  module.def("set_tuning_callback", &set_callback, "callback"_a.none(),
             nb::sig("def set_tuning_callback(callback: collections.abc.Callable[[TuningProgress], object] | "
                     "None) -> None"),
             "Calls `callback(progress)` between trials. It must not use tensors. None removes it.");
  nb::module_::import_("atexit").attr("register")(module.attr("set_tuning_callback"), nb::none());

  nb::class_<Compilation>(
      module, "Compilation",
      "Compiles on background threads the kernels that pending tensors wait for, and runs none.")
      .def(
          "__init__",
          [](Compilation* self, const nb::args& arguments) {
            const std::vector<Tensor> tensors = tensors_from_python("Compilation", arguments);
            const ReleasedGil released;
            new (self) Compilation(tensors);
          },
          nb::sig("def __init__(self, *tensors: Tensor) -> None"))
      .def_prop_ro("kernels", &Compilation::kernels)
      .def_prop_ro("kernels_done", &Compilation::kernels_done)
      .def("done", &Compilation::done, "Whether every kernel is ready.")
      .def("wait", &Compilation::wait, without_gil, "Waits until it is done.");
}

}  // namespace

void bind_shipping(nb::module_& module) {
  bind_bundles(module);
  bind_cache(module);
  bind_tuning(module);
}

}  // namespace raddle::python
