#include "kernels/fft/pass.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <string>
#include <utility>

#include "core/counters.h"
#include "kernels/fft/factors.h"
#include "kernels/fft/host_pass.h"
#include "kernels/fft/line_code.h"
#include "kernels/fft/stockham.h"

namespace raddle::kernels::fft {
namespace {

HostPlan plan_for_host(const Pass& pass) {
  HostPlan plan{.tables = Tables(pass, false), .radices = {}, .order = {0}};
  std::int64_t rest = plan.tables.padded;
  while (rest > 1) {
    const std::int64_t radix =
        rest % 2 == 1 ? prime_factors(rest)[0] : std::gcd(rest, rest % 32 == 16 ? 4 : 8);
    plan.radices.push_back(static_cast<int>(radix));
    rest /= radix;
    const std::size_t known = plan.order.size();
    for (std::size_t bin = known; bin < known * radix; ++bin) {
      plan.order.push_back(plan.order[bin - known] + static_cast<int>(rest));
    }
  }
  plan.order.push_back(static_cast<int>(plan.tables.padded));
  return plan;
}

class HostPass final : public Variant {
 public:
  explicit HostPass(const Pass& pass) : plan_(plan_for_host(pass)) {}

  std::string name() const override { return "host"; }
  void build(const Problem& /*problem*/, runtime::Backend& /*backend*/) override {}
  void launch(const Problem& problem, Launcher& /*launcher*/) const override {
    run_on_host(problem, plan_);
    counters.kernels_launched.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  HostPlan plan_;
};

}  // namespace

PassRoutine::PassRoutine(Pass pass)
    : Routine({.name = "fft",
               .work = element_count(pass.lines) * pass.length,
               .own_bindings = 0,
               .takes_complex = true}),
      pass_(std::move(pass)) {}

void PassRoutine::write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                            KeyWriter& key) const {
  key.word(pass_.length);
  key.word(pass_.twiddle_order);
  key.fields(pass_.form, pass_.windowed, pass_.squared, pass_.lines.size());
  key.fields(pass_.weighting);
  if (!capabilities.is_gpu()) return;
  for (const runtime::Binding& binding : problem.bindings)
    key.reach(binding.size / size_of(precision_of(problem)));
  for (const Traffic& traffic : {input_traffic(problem), output_traffic(problem)}) {
    key.fields(traffic.dense, traffic.paired, traffic.across);
  }
}

Variants PassRoutine::variants(const Problem& problem, const runtime::Capabilities& capabilities) const {
  if (capabilities.is_gpu()) return stockham_variants(problem, capabilities);
  Variants variants;
  variants.push_back(std::make_unique<HostPass>(pass_));
  return variants;
}

std::int64_t longest_pass(const runtime::Capabilities& capabilities, DType dtype) {
  // A vector of such lines takes 1 MiB of a core's level 2 cache.
  if (!capabilities.is_gpu()) return 8192;
  // Padding against bank conflicts adds up to a quarter.
  const std::int64_t points = capabilities.shared_bytes / (2 * size_of(dtype)) * 3 / 4;
  return static_cast<std::int64_t>(std::bit_floor(
      static_cast<std::uint64_t>(std::min<std::int64_t>(points, 32 * capabilities.max_threads))));
}

}  // namespace raddle::kernels::fft
