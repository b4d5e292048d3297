#include "raddle/distributed.h"

#include <nanobind/stl/filesystem.h>

#include "bindings.h"
#include "choices.h"

namespace raddle::python {
namespace {

using distributed::Group;
using OptionalGroup = std::optional<Group>;

constexpr Choices<distributed::Reduction, 5> reductions{"reduction", {"sum", "prod", "max", "min", "mean"}};

Group or_world(const OptionalGroup& group) { return group ? *group : Group::world(); }

void bind_group(nb::module_& module) {
  nb::class_<Group>(module, "Group",
                    "Some of a job's processes, which all make the same calls in the same order.")
      .def_static("world", &Group::world, without_gil,
                  "Every process. The first call starts MPI, unless the program has.\n\nA process that no "
                  "launcher started is a group of one.")
      .def_prop_ro("rank", &Group::rank)
      .def_prop_ro("size", &Group::size)
      .def_prop_ro("local_rank", &Group::local_rank, "Its place among the ranks on this machine.")
      .def_prop_ro("local_size", &Group::local_size)
      .def("split", &Group::split, "color"_a, without_gil, "The ranks that give the same `color`.")
      .def(
          "connect",
          [](const Group& self, const std::optional<DeviceLike>& device) {
            return self.connect(resolve(device));
          },
          "device"_a = nb::none(), without_gil,
          "Sets up NCCL or RCCL for `device` now. Returns what carries its tensors: 'nccl', 'rccl', 'mpi' or "
          "'none'.")
      .def("barrier", &Group::barrier, without_gil, "Returns once every rank has called it.")
      .def(
          "__eq__", [](const Group& self, const Group& other) { return self == other; }, nb::is_operator(),
          nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", &Group::size)
      .def("__repr__", [](const Group& self) {
        return "Group(rank=" + std::to_string(self.rank()) + ", size=" + std::to_string(self.size()) + ")";
      });
}

void bind_collectives(nb::module_& module) {
  module.def(
      "all_reduce",
      [](const Tensor& x, const std::string& reduction, const OptionalGroup& group) {
        return all_reduce(x, reductions.parse("all_reduce", reduction), or_world(group));
      },
      "x"_a, "reduction"_a = "sum", nb::kw_only(), "group"_a = nb::none(), without_gil,
      "Every rank's `x`, combined element by element with 'sum', 'prod', 'max', 'min' or 'mean'.");
  module.def(
      "reduce_scatter",
      [](const Tensor& x, const std::string& reduction, int axis, const OptionalGroup& group) {
        return reduce_scatter(x, reductions.parse("reduce_scatter", reduction), axis, or_world(group));
      },
      "x"_a, "reduction"_a = "sum", nb::kw_only(), "axis"_a = 0, "group"_a = nb::none(), without_gil,
      "This rank's equal part, along `axis`, of what `all_reduce` gives.");
  const auto def = [&](const char* name, Tensor (*function)(const Tensor&, int, const Group&),
                       const char* number, const char* description) {
    module.def(
        name,
        [function](const Tensor& x, int value, const OptionalGroup& group) {
          return function(x, value, or_world(group));
        },
        "x"_a, nb::arg(number) = 0, nb::kw_only(), "group"_a = nb::none(), without_gil, description);
  };
  def("all_gather", distributed::all_gather, "axis", "Every rank's `x`, joined along `axis`.");
  def("all_to_all", distributed::all_to_all, "axis",
      "Cuts `x` into equal parts along `axis`, one for each rank, and joins those that this rank gets.");
  def("broadcast", distributed::broadcast, "root",
      "The `x` of `root`. That of another rank gives only the shape, the dtype and the device.");
}

}  // namespace

void bind_distributed(nb::module_& module) {
  bind_group(module);
  bind_collectives(module);
  module.def(
      "send",
      [](const Tensor& x, int destination, const OptionalGroup& group) {
        send(x, destination, or_world(group));
      },
      "x"_a, "destination"_a, nb::kw_only(), "group"_a = nb::none(), without_gil,
      "Sends `x` to a rank.\n\nIt may hold the stream until that one receives, so two ranks must not both "
      "send first.");
  module.def(
      "receive",
      [](const Shape& shape, DType dtype, int source, const std::optional<DeviceLike>& device,
         const OptionalGroup& group) {
        return receive(shape, dtype, source, resolve(device), or_world(group));
      },
      "shape"_a, dtype_argument(), "source"_a, nb::kw_only(), "device"_a = nb::none(), "group"_a = nb::none(),
      without_gil, "The next tensor that `source` sends to this rank.");
  module.def(
      "set_mpi_library", [](const std::filesystem::path& path) { distributed::set_mpi_library(path); },
      "path"_a, "The file to load, in place of a search. It counts until the first `Group.world()`.");
  module.def(
      "set_nccl_library", [](const std::filesystem::path& path) { distributed::set_nccl_library(path); },
      "path"_a, "The same for NCCL or RCCL. It counts for each later connection.");
}

}  // namespace raddle::python
