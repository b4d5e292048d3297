#include "raddle/embedding.h"

#include "bindings.h"

namespace raddle::python {

void bind_embedding(nb::module_& module) {
  module.def("embedding", &nn::embedding, "indices"_a, "weight"_a, without_gil,
             "The rows of `weight` at `indices`. A negative or too large index raises IndexError when the "
             "result is read.");
  module.def(
      "embedding_bag",
      [](const Tensor& indices, const Tensor& weight, const OptionalTensor& offsets, const std::string& mode,
         const OptionalTensor& per_sample_weights) {
        if (mode != "sum" && mode != "mean" && mode != "max")
          throw ValueError("embedding_bag: mode must be 'sum', 'mean' or 'max', not '" + mode + "'.");
        using enum nn::BagMode;
        return nn::embedding_bag(indices, weight,
                                 {.offsets = offsets.value_or(Tensor()),
                                  .mode = mode == "sum"    ? sum
                                          : mode == "mean" ? mean
                                                           : max,
                                  .per_sample_weights = per_sample_weights.value_or(Tensor())});
      },
      "indices"_a, "weight"_a, "offsets"_a = nb::none(), nb::kw_only(), "mode"_a = "mean",
      "per_sample_weights"_a = nb::none(), without_gil,
      "The 'sum', 'mean' or 'max' of the rows of `weight` in each bag.\n\nA bag is a row of `indices`, or "
      "with "
      "`offsets` the run of them from one offset to the next. An empty bag gives 0.");
}

}  // namespace raddle::python
