// The choice of a device. It is here, not in the registry, because vetting one takes real operations.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <numeric>

#include "core/fail.h"
#include "core/settings.h"
#include "fusion/recorder.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/indexing.h"
#include "raddle/matmul.h"
#include "raddle/reduction.h"
#include "runtime/backend.h"
#include "runtime/forks.h"
#include "runtime/registry.h"

namespace raddle {
namespace {

using runtime::Backend;

constexpr std::int64_t side = 64;

/// Throws DeviceError unless each element of a matrix is near `expected(row, column)`.
void require_values(const char* what, const Tensor& result, FunctionRef<double(int, int)> expected) {
  // Tight enough that a sum of whole numbers must be exact: a wrong shuffle still gives one of about its
  // size.
  constexpr double tolerance = 1e-5;
  const std::vector<float> values = result.to_vector<float>();
  const auto columns = result.shape().empty() ? 1 : static_cast<int>(result.shape(-1));
  for (int i = 0; i < std::ssize(values); ++i) {
    const double wanted = expected(i / columns, i % columns);
    if (std::abs(values[i] - wanted) <= tolerance * std::abs(wanted)) continue;
    fail<DeviceError>("{} gave {} for {}.", what, values[i], wanted);
  }
}

/// One kernel for each thing that a runtime can get wrong on its own: arguments and transfers, shuffles and
/// barriers, fault words, and the layout of matrix fragments.
void run_known_answers(Device device) {
  // Small whole numbers, in no symmetric pattern.
  const auto at = [](int row, int column) { return (row * row + 3 * column + row * column) % 7 - 3.0; };
  const auto sum_of = [](FunctionRef<double(int)> term) {
    double total = 0;
    for (int i = 0; i < side; ++i) total += term(i);
    return total;
  };
  std::vector<float> values(side * side);
  for (int i = 0; i < std::ssize(values); ++i) values[i] = static_cast<float>(at(i / side, i % side));
  const Tensor x = asarray(values, {side, side}, device);

  require_values("exp", exp(x) * 2, [&](int row, int column) { return 2 * std::exp(at(row, column)); });
  require_values("sum", sum(x * x), [&](int /*row*/, int /*column*/) {
    return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  });
  require_values("take", take(x, asarray({5, 6, 7}, device), 0),
                 [&](int row, int column) { return at(row + 5, column); });
  const Tensor half = astype(x, float16);
  require_values("matmul", matmul(half, half), [&](int row, int column) {
    return sum_of([&](int k) { return at(row, k) * at(k, column); });
  });
}

const std::string& known_answer_failure(Device device) {
  struct Verdict {
    std::once_flag once;
    std::string failure;
  };
  // Never destroyed: another thread may still be working at exit.
  static auto* verdicts = new std::array<Verdict, runtime::max_devices>;
  Verdict& verdict = (*verdicts)[Backend::of(device).id()];
  std::call_once(verdict.once, [&] {
    try {
      run_known_answers(device);
    } catch (const InterruptedError&) {
      throw;
    } catch (const Error& error) {
      verdict.failure = text("it failed the known-answer test: {}", error.what());
    }
  });
  return verdict.failure;
}

constinit std::atomic<Backend*> default_backend = nullptr;

}  // namespace

std::string why_passed_over(Device device) {
  try {
    runtime::refuse_inherited(Backend::of(device));
    const runtime::Capabilities& capabilities = Backend::of(device).capabilities();
    if (capabilities.software || capabilities.simulated) return "it is a GPU that the CPU imitates.";
    if (!runtime::is_built_in(device.runtime_name())) return "its runtime was loaded from outside.";
    return capabilities.unverified ? known_answer_failure(device) : "";
  } catch (const DeviceError& error) {
    return error.what();
  }
}

Device Device::best() {
  return runtime::fastest_device([](Device device) { return why_passed_over(device).empty(); });
}

void set_default_device(Device device) {
  if (default_backend.exchange(&Backend::of(device)) != &Backend::of(device))
    ++fusion::default_device_changes;
}

Device default_device() {
  Backend* backend = default_backend;
  if (backend != nullptr) return backend->device();
  const std::string chosen = environment_variable("RADDLE_DEVICE");
  default_backend.compare_exchange_strong(backend,
                                          &Backend::of(chosen.empty() ? Device::best() : Device(chosen)));
  return default_backend.load()->device();
}

}  // namespace raddle
