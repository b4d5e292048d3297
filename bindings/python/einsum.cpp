#include "raddle/einsum.h"

#include <nanobind/stl/vector.h>

#include "choices.h"
#include "host_data.h"

namespace raddle::python {
namespace {

constexpr Choices<Semiring, 4> semirings = {"semiring", {"plus_times", "max_plus", "min_plus", "max_times"}};
constexpr Choices<EinsumGoal, 2> goals = {"minimize", {"flops", "time"}};

Labels labels_from(nb::handle list) {
  if (!nb::isinstance<nb::sequence>(list) || nb::isinstance<nb::str>(list))
    throw TypeError("einsum: each operand is followed by a list of integers, not by " + class_name(list) +
                    ".");
  Labels labels;
  for (const nb::handle entry : list) {
    std::int64_t label = ellipsis_label;
    if (!entry.is(nb::ellipsis()) && (!nb::try_cast(entry, label) || label == ellipsis_label))
      throw TypeError("einsum: a label is an integer of 63 bits or ..., not " +
                      std::string(nb::repr(entry).c_str()) + ".");
    labels.push_back(label);
  }
  return labels;
}

/// `equation, *operands`, or else `operand, labels, operand, labels, ...` and perhaps the output's.
std::pair<Subscripts, std::vector<nb::handle>> split_arguments(const nb::args& arguments) {
  std::vector<nb::handle> operands(arguments.begin(), arguments.end());
  if (!operands.empty() && nb::isinstance<nb::str>(operands[0])) {
    operands.erase(operands.begin());
    return {nb::cast<std::string>(arguments[0]), operands};
  }
  if (operands.size() < 2)
    throw ValueError("einsum: needs an equation and operands, or operands and their labels.");
  operands.clear();
  std::vector<Labels> inputs;
  for (std::size_t i = 0; i + 1 < arguments.size(); i += 2) {
    operands.emplace_back(arguments[i]);
    inputs.push_back(labels_from(arguments[i + 1]));
  }
  const bool has_output = arguments.size() % 2 == 1;
  return {Subscripts(std::move(inputs),
                     has_output ? std::optional(labels_from(arguments[arguments.size() - 1])) : std::nullopt),
          operands};
}

std::optional<Device> device_of(const std::vector<nb::handle>& operands) {
  for (const nb::handle operand : operands) {
    if (const TensorObject* object = tensor_object(operand)) return object->read().device();
  }
  return {};
}

Tensor tensor_from(nb::handle operand, Device device) {
  const TensorObject* object = tensor_object(operand);
  return object != nullptr ? object->read() : tensor_from_python(operand, {}, device);
}

std::vector<Tensor> tensors_from(const std::vector<nb::handle>& operands, Device device) {
  std::vector<Tensor> tensors;
  tensors.reserve(operands.size());
  for (const nb::handle operand : operands) tensors.push_back(tensor_from(operand, device));
  return tensors;
}

EinsumPlanOptions plan_options(nb::handle optimize, std::optional<std::int64_t> memory_limit,
                               const std::string& minimize, double effort) {
  EinsumPlanOptions options = {{}, memory_limit, goals.parse("einsum", minimize), effort};
  if (nb::isinstance<nb::bool_>(optimize)) return options;
  if (nb::isinstance<nb::str>(optimize)) {
    constexpr Choices<int, 3> searches = {"optimize", {"greedy", "optimal", "auto"}};
    if (searches.parse("einsum", nb::cast<std::string>(optimize)) == 0) options.effort = 0;
    return options;
  }
  const auto refuse = [] {
    throw TypeError("einsum: optimize is a bool, a name, or a path such as [(0, 1), (0, 1)].");
  };
  if (!nb::isinstance<nb::sequence>(optimize)) refuse();
  EinsumPath& path = options.path.emplace();
  for (const nb::handle step : optimize) {
    // NumPy's paths start with this word.
    if (path.empty() && nb::isinstance<nb::str>(step) && step.equal(nb::str("einsum_path"))) continue;
    if (!nb::try_cast(step, path.emplace_back())) refuse();
  }
  return options;
}

EinsumOptions call_options(const std::string& semiring, const std::optional<Number>& alpha,
                           const std::optional<Number>& beta, const OptionalTensor& addend) {
  const auto number = [](const std::optional<Number>& given) {
    return given ? std::optional(given->scalar()) : std::nullopt;
  };
  return {semirings.parse("einsum", semiring), number(alpha), number(beta), addend.value_or(Tensor())};
}

Tensor contract(const nb::args& arguments, nb::handle optimize, std::optional<std::int64_t> memory_limit,
                const std::string& minimize, double effort, const std::string& semiring,
                const std::optional<Number>& alpha, const std::optional<Number>& beta,
                const OptionalTensor& addend) {
  const auto [subscripts, operands] = split_arguments(arguments);
  const std::optional<Device> device = device_of(operands);
  std::vector<Tensor> tensors = tensors_from(operands, device ? *device : Device());
  const EinsumOptions options = call_options(semiring, alpha, beta, addend);
  const EinsumPlanOptions plan = plan_options(optimize, memory_limit, minimize, effort);
  const ReleasedGil released;
  return einsum(subscripts, std::move(tensors), options, plan);
}

EinsumPlan make_plan(const nb::args& arguments, std::optional<DType> dtype,
                     const std::optional<DeviceLike>& device, nb::handle optimize,
                     std::optional<std::int64_t> memory_limit, const std::string& minimize, double effort) {
  const auto [subscripts, operands] = split_arguments(arguments);
  std::vector<Shape> shapes;
  std::optional<DType> promoted;
  for (const nb::handle operand : operands) {
    if (const TensorObject* object = tensor_object(operand)) {
      const Tensor& x = object->read();
      shapes.push_back(x.shape());
      promoted = result_type(x.dtype(), promoted.value_or(x.dtype()));
    } else if (!nb::isinstance<nb::tuple>(operand) || !shape_from_python(operand, shapes.emplace_back())) {
      throw TypeError("einsum_plan: takes tensors, or their shapes as tuples, not " + class_name(operand) +
                      ".");
    }
  }
  const std::optional<Device> found = device ? std::nullopt : device_of(operands);
  const EinsumPlanOptions options = plan_options(optimize, memory_limit, minimize, effort);
  const ReleasedGil released;
  return {subscripts, shapes, dtype.value_or(promoted.value_or(float32)), found ? *found : resolve(device),
          options};
}

void bind_plan(nb::module_& module) {
  nb::class_<EinsumPlan>(module, "EinsumPlan",
                         "How a network of given shapes is contracted. Call it on operands.")
      .def(
          "__call__",
          [](const EinsumPlan& self, const nb::args& operands, const std::string& semiring,
             const std::optional<Number>& alpha, const std::optional<Number>& beta,
             const OptionalTensor& addend) {
            std::vector<Tensor> tensors = tensors_from({operands.begin(), operands.end()}, self.device());
            const EinsumOptions options = call_options(semiring, alpha, beta, addend);
            const ReleasedGil released;
            return self(std::move(tensors), options);
          },
          "operands"_a, "semiring"_a = "plus_times", "alpha"_a = nb::none(), "beta"_a = nb::none(),
          "addend"_a = nb::none(),
          nb::sig(
              "def __call__(self, *operands: raddle._types.Operand, semiring: str = 'plus_times', alpha: "
              "complex | None = None, beta: complex | None = None, addend: Tensor | None = None) -> Tensor"))
      .def_prop_ro("shape", &EinsumPlan::shape, "Of the result.")
      .def_prop_ro("dtype", &EinsumPlan::dtype)
      .def_prop_ro("device", &EinsumPlan::device)
      .def_prop_ro("flops", &EinsumPlan::flops, "The products and sums of elements, over all slices.")
      .def_prop_ro("peak_bytes", &EinsumPlan::peak_bytes,
                   "The most that the result, the intermediate tensors and the workspaces take at one time.")
      .def_prop_ro("slices", &EinsumPlan::slices, "How many times the steps run.")
      .def_prop_ro(
          "path",
          [](const EinsumPlan& self) {
            std::vector<Shape> steps;
            for (const std::vector<std::int64_t>& step : self.path()) steps.emplace_back(std::span(step));
            return steps;
          },
          "The order, as opt_einsum writes it.")
      .def("__repr__", [](const EinsumPlan& self) { return to_string(self); });
}

}  // namespace

void bind_einsum(nb::module_& module) {
  bind_plan(module);
  module.def(
      "einsum", &contract, "arguments"_a, "optimize"_a = true, "memory_limit"_a = nb::none(),
      "minimize"_a = "flops", "effort"_a = 1.0, "semiring"_a = "plus_times", "alpha"_a = nb::none(),
      "beta"_a = nb::none(), "addend"_a = nb::none(),
      nb::sig(
          "def einsum(*arguments: object, optimize: raddle._types.Optimize = True, memory_limit: int | None "
          "= None, minimize: str = 'flops', effort: float = 1.0, semiring: str = 'plus_times', alpha: "
          "complex | None = None, beta: complex | None = None, addend: Tensor | None = None) -> Tensor"),
      "`einsum('ij,jk->ik', a, b)`, or with integer labels `einsum(a, [0, 1], b, [1, 2], [0, 2])`.\n\nThe "
      "result is `alpha * contraction + beta * addend` in the semiring: 'plus_times', 'max_plus', 'min_plus' "
      "or 'max_times'. The other options are those of `einsum_plan`.");
  module.def(
      "einsum_plan", &make_plan, "arguments"_a, dtype_argument() = nb::none(), "device"_a = nb::none(),
      "optimize"_a = true, "memory_limit"_a = nb::none(), "minimize"_a = "flops", "effort"_a = 1.0,
      nb::sig(
          "def einsum_plan(*arguments: object, dtype: DType | None = None, device: str | Device | None = "
          "None, optimize: raddle._types.Optimize = True, memory_limit: int | None = None, minimize: str = "
          "'flops', effort: float = 1.0) -> EinsumPlan"),
      "Plans `einsum` of tensors, or of shapes in their place, and runs nothing.\n\n`optimize` may be a "
      "path. Indices are sliced to keep to `memory_limit`, in bytes. `minimize` is 'flops' or 'time', and "
      "`effort` scales the search of a large network.");
}

}  // namespace raddle::python
