#include "interop/distributed/exchange_routine.h"

#include "core/observers.h"
#include "fusion/graph.h"
#include "fusion/queue.h"
#include "fusion/recorder.h"
#include "kernels/routine.h"
#include "raddle/error.h"
#include "raddle/stream.h"

namespace raddle::interop {
namespace {

using fusion::TensorAccess;
using kernels::Problem;

/// As a routine, an exchange is recorded and replayed, traced and profiled like any kernel.
class ExchangeRoutine final : public kernels::Routine {
 public:
  ExchangeRoutine(Communicator& group, const Exchange& exchange, std::int64_t input_bytes,
                  std::int64_t output_bytes)
      : Routine({.name = "exchange", .own_bindings = 0, .takes_complex = true}),
        group_(group),
        exchange_(exchange),
        input_bytes_(input_bytes),
        output_bytes_(output_bytes) {}

  void write_key(const Problem& /*problem*/, const runtime::Capabilities& /*capabilities*/,
                 kernels::KeyWriter& /*key*/) const override {}
  kernels::Variants variants(const Problem& problem,
                             const runtime::Capabilities& capabilities) const override;

  void run(const Problem& problem, kernels::Launcher& launcher) const {
    group_.run(exchange_, {problem.bindings[0], input_bytes_},
               {problem.bindings[kernels::result_binding(problem)], output_bytes_}, launcher.backend(),
               launcher.stream());
  }

 private:
  Communicator& group_;
  Exchange exchange_;
  std::int64_t input_bytes_;
  std::int64_t output_bytes_;
};

class LibraryCall final : public kernels::Variant {
 public:
  std::string name() const override { return "library"; }
  void build(const Problem& /*problem*/, runtime::Backend& /*backend*/) override {}
  void launch(const Problem& problem, kernels::Launcher& launcher) const override {
    kernels::routine_of<ExchangeRoutine>(problem).run(problem, launcher);
  }
};

kernels::Variants ExchangeRoutine::variants(const Problem& /*problem*/,
                                            const runtime::Capabilities& /*capabilities*/) const {
  kernels::Variants variants;
  variants.push_back(std::make_unique<LibraryCall>());
  return variants;
}

std::int64_t bytes_of(const Tensor& x) { return x.defined() ? x.size() * size_of(x.dtype()) : 0; }

Communicator::Memory memory_of(const Tensor& x) {
  if (!x.defined()) return {};
  return {TensorAccess::node(x).binding_at(fusion::offset_of(x)), bytes_of(x)};
}

/// Planning a routine takes as long as MPI does over a few kilobytes.
void run_unplanned(Communicator& group, const Exchange& exchange, const Tensor& input, const Tensor& result,
                   fusion::Queue& queue) {
  if (input.defined()) queue.order_after(TensorAccess::node(input));
  if (input.defined() && result.defined())
    TensorAccess::node(result).faults = TensorAccess::node(input).faults;
  try {
    queue.run_alone([&](fusion::FaultWords& /*words*/) {
      group.run(exchange, memory_of(input), memory_of(result), queue.backend(), queue.stream());
    });
  } catch (const std::exception&) {
    fusion::raise_failures(fusion::current_failure(fusion::OperationScope::name()), false);
  }
}

}  // namespace

Tensor submit_exchange(Communicator& group, const Exchange& exchange, const Tensor& input,
                       const std::optional<Shape>& shape, DType dtype, Device device) {
  fusion::Queue& queue = *fusion::Queue::current(device);
  try {
    // The other ranks must not get values that have failed here.
    if (input.defined() && !TensorAccess::node(input).is_ready()) eval(input);
    if (input.defined()) fusion::raise_failures(TensorAccess::node(input).faults, false);
    if (exchange.is_collective()) group.connect(queue.backend(), queue.stream());
    if (fusion::Recorder::current() == nullptr && !is_observed()) {
      Tensor result = shape ? fusion::allocate(*shape, dtype, device) : Tensor();
      run_unplanned(group, exchange, input, result, queue);
      return result;
    }
    const std::int64_t output_bytes = shape ? element_count(*shape) * size_of(dtype) : 0;
    Tensor result =
        fusion::run(std::make_shared<ExchangeRoutine>(group, exchange, bytes_of(input), output_bytes),
                    std::span(&input, input.defined() ? 1 : 0), shape.value_or(Shape{1}), dtype, device);
    queue.flush();
    fusion::raise_failures(TensorAccess::node(result).faults, false);
    return result;
  } catch (const InterruptedError&) {
    // Nothing has been sent, so the call can be made again.
    throw;
  } catch (...) {
    group.fall_out_of_step();
    throw;
  }
}

}  // namespace raddle::interop
