// What a device achieves at best with the library's own kernels, as the yardstick of a profile.

#include <cmath>
#include <map>
#include <mutex>

#include "core/fail.h"
#include "fusion/operation_scope.h"
#include "fusion/recorder.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/matmul.h"
#include "raddle/profile.h"
#include "raddle/stream.h"

namespace raddle {
namespace {

/// Sizes grow until a call takes this long, so a slow device is not kept busy.
constexpr double long_enough = 0.02;

/// Zeros would draw less power than real data, and so run faster.
Tensor noise(const Shape& shape, DType dtype, Device device) {
  Tensor x = astype(reshape(sin(arange(0, element_count(shape), 1, float32, device)), shape), dtype);
  eval(x);
  return x;
}

double seconds_of(const Stream& stream, FunctionRef<Tensor()> work) {
  constexpr int rounds = 3;
  eval(work());
  double best = INFINITY;
  for (int round = 0; round <= rounds; ++round) {
    const int calls = round == 0 ? 1 : static_cast<int>(std::clamp(long_enough / 4 / best, 1.0, 20.0));
    const Event start = stream.record();
    for (int call = 0; call < calls; ++call) eval(work());
    best = std::min(best, std::max(stream.record().seconds_since(start) / calls, 1e-9));
  }
  return best;
}

double measure_bandwidth(const Stream& stream) {
  const DeviceInfo info = stream.device().info();
  const std::int64_t most_bytes =
      std::min<std::int64_t>({256 << 20, info.max_binding_bytes, info.memory_bytes / 4});
  for (std::int64_t bytes = 64 << 10;; bytes = std::min(8 * bytes, most_bytes)) {
    const Tensor x = noise({bytes / 4}, float32, stream.device());
    const double seconds = seconds_of(stream, [&] { return -x; });
    if (bytes >= most_bytes || seconds >= long_enough) return 2 * static_cast<double>(bytes) / seconds;
  }
}

double measure_flops(const Stream& stream, DType dtype) {
  constexpr std::int64_t largest = 4096;
  double best = 0;
  for (std::int64_t side = 64;;) {
    const Tensor x = noise({side, side}, dtype, stream.device());
    const double seconds = seconds_of(stream, [&] { return matmul(x, matrix_transpose(x)); });
    best = std::max(best, 2 * std::pow(static_cast<double>(side), 3) / seconds);
    if (side == largest || seconds >= long_enough / 2) return best;
    side = std::min(side * (seconds < long_enough / 64 ? 4 : 2), largest);
  }
}

double measured(Device device, std::optional<DType> dtype) {
  struct Results {
    std::mutex mutex;
    std::map<std::tuple<std::string, int, std::optional<DType>>, double> rates;
  };
  static auto* results = new Results;
  const std::tuple key(device.name(), device.info().compute_units, dtype);
  const std::lock_guard lock(results->mutex);
  if (const auto known = results->rates.find(key); known != results->rates.end()) return known->second;
  const fusion::Recorder::Pause pause;
  const Stream stream(device);
  const StreamScope scope(stream);
  const double rate = dtype ? measure_flops(stream, *dtype) : measure_bandwidth(stream);
  return results->rates[key] = rate;
}

}  // namespace

double measured_bandwidth(Device device) {
  const fusion::OperationScope scope("measured_bandwidth");
  return measured(device, std::nullopt);
}

double measured_flops(DType dtype, Device device) {
  const fusion::OperationScope scope("measured_flops");
  return measured(device, real_dtype_of(dtype));
}

}  // namespace raddle
