#pragma once

#include "kernels/custom/view.h"
#include "kernels/routine.h"
#include "raddle/kernel.h"

namespace raddle::kernel::detail {

/// What a `Kernel` or a `Product` is.
struct Definition {
  const char* name = "";  ///< It lasts as long as the process.
  std::string origin;
  Digest identity;  ///< Differs for different code, and is the same in the next run of the program.
  std::vector<Variant> variants = {};  ///< Each has its body.
  bool accumulates = false;
  std::array<Product::Factor, 2> factors = {};
};

/// One call of it. The routine's operands are the outputs after the first, and then what the inputs read.
struct Call {
  kernels::Routine::Traits traits() const;
  void write_key(const kernels::Problem& problem, const runtime::Capabilities& capabilities,
                 kernels::KeyWriter& key) const;
  std::optional<Digest> tune_key() const;
  /// In the order in which `Tracer` reads them.
  void add_arguments(kernels::Launcher& launcher) const;

  /// The inputs, then the outputs.
  int view_count() const { return static_cast<int>(inputs.size() + outputs.size()); }
  const kernels::View& view(int index) const {
    return index < std::ssize(inputs) ? inputs[index] : outputs[index - inputs.size()];
  }

  std::shared_ptr<const Definition> definition;
  CallOptions options;
  std::vector<kernels::View> inputs = {};
  std::vector<kernels::View> outputs = {};
  const runtime::Capabilities* capabilities = nullptr;
  std::int64_t depth = 0;  ///< Of a product.
};

/// What the routines of both have in common. `Base` is a `Routine`.
template <typename Self, typename Base>
class CallRoutine : public Base, public kernels::FusesReads {
 public:
  void write_key(const kernels::Problem& problem, const runtime::Capabilities& capabilities,
                 kernels::KeyWriter& key) const final {
    call.write_key(problem, capabilities, key);
  }
  std::optional<Digest> tune_key() const final { return call.tune_key(); }

  const kernels::FusesReads* fuses_reads() const final { return has_fused_ ? nullptr : this; }
  std::span<const kernels::View> reads() const final { return call.inputs; }
  std::shared_ptr<const kernels::Routine> with_reads(std::vector<kernels::View> views) const final {
    Call fused = call;
    fused.inputs = std::move(views);
    return std::make_shared<Self>(std::move(fused), true);
  }

  const Call call;

 private:
  friend Self;
  CallRoutine(Call given, bool has_fused)
      : Base(given.traits()), call(std::move(given)), has_fused_(has_fused) {}

  bool has_fused_;
};

std::shared_ptr<const kernels::Routine> kernel_routine(Call call);
std::shared_ptr<const kernels::Routine> product_routine(Call call);

}  // namespace raddle::kernel::detail
