#include <raddle/raddle.h>

#include <bit>
#include <cmath>
#include <functional>

#include "output.h"

namespace raddle::cli {
namespace {

/// Sizes are chosen for a call to take about this long, at the device's measured rates.
constexpr double seconds_per_call = 0.01;

struct Workload {
  std::string name;
  /// Makes the inputs, and gives the call.
  std::function<std::function<Tensor()>()> prepare;
};

Tensor noise(const Shape& shape, DType dtype, Device device) {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) count *= size;
  Tensor x = astype(reshape(sin(arange(0, count, 1, float32, device)), shape), dtype);
  eval(x);
  return x;
}

std::int64_t power_of_two_near(double wanted, double least, double most) {
  return static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::clamp(wanted, least, most))));
}

std::vector<Workload> workloads_for(Device device, DType dtype) {
  constexpr std::int64_t columns = 4096;
  const double most_rows =
      std::min(16384.0, static_cast<double>(device.info().max_binding_bytes) / columns / 4);
  const std::int64_t rows =
      power_of_two_near(measured_bandwidth(device) * seconds_per_call / 8 / columns, 4, most_rows);
  const std::int64_t side =
      power_of_two_near(std::cbrt(measured_flops(dtype, device) * seconds_per_call / 2), 64, 4096);
  const auto on = [=](const Shape& shape, auto function) {
    return [=] {
      return std::function<Tensor()>([function, x = noise(shape, dtype, device)] { return function(x); });
    };
  };
  return {
    {"fused chain", on({rows, columns}, [](const Tensor& x) { return tanh(x * x + 1) * x; })},
        {"sum of rows", on({rows, columns}, [](const Tensor& x) { return sum(x, -1); })},
        {"transpose", on({rows, columns}, [](const Tensor& x) { return contiguous(matrix_transpose(x)); })},
        {"matmul", on({side, side}, [](const Tensor& x) { return matmul(x, matrix_transpose(x)); })},
#if RADDLE_HAS_ALL_FAMILIES
        {"softmax", on({rows, columns}, [](const Tensor& x) { return nn::softmax(x); })},
        {"RMS norm", on({rows, columns}, [](const Tensor& x) { return nn::rms_norm(x); })},
        {"attention", on({1, 16, side / 2, 128}, [](const Tensor& x) { return nn::attention(x, x, x); })},
#endif
  };
}

/// The sums over its kernels, for one call.
ProfileRow time(const std::function<Tensor()>& call) {
  constexpr int calls = 10;
  eval(call());
  Profile profile;
  for (int i = 0; i < calls; ++i) eval(call());
  ProfileRow total;
  for (const ProfileRow& row : profile.stop()) {
    if (total.calls++ == 0) total.shape = row.shape;
    total.seconds += row.seconds / calls;
    total.bytes += row.bytes / calls;
    total.flops += row.flops / calls;
  }
  return total;
}

}  // namespace

int bench(Style style, const std::string& name) {
  const Device device = name.empty() ? default_device() : Device(name);
  const DeviceInfo info = device.info();
  const DType dtype = info.max_threads > 1 && !info.software ? float16 : float32;
  const Progress progress(style);
  progress.show("measuring the peaks of " + device.name());
  const double bandwidth = measured_bandwidth(device);
  const double flops = measured_flops(dtype, device);
  const std::vector<Workload> workloads = workloads_for(device, dtype);

  progress.clear();
  if (!style.json) {
    std::printf("%s: %s, %s\nIt copies %.1f GB/s, and multiplies at %.1f GFLOP/s.\n\n", device.name().c_str(),
                info.description.c_str(), std::string(name_of(dtype)).c_str(), bandwidth / 1e9, flops / 1e9);
  }
  Json rows = Json::array();
  for (const Workload& workload : workloads) {
    std::fflush(stdout);
    progress.show(rows.size(), workloads.size(), workload.name);
    const ProfileRow row = time(workload.prepare());
    const bool multiplies = row.flops > 0;
    const double rate = (multiplies ? row.flops : row.bytes) / row.seconds;
    const double share = rate / (multiplies ? flops : bandwidth);
    rows.push_back({{"name", workload.name},
                    {"shape", std::vector(row.shape.begin(), row.shape.end())},
                    {"seconds", row.seconds},
                    {"bytes", row.bytes},
                    {"flops", row.flops},
                    {"share_of_peak", share}});
    progress.clear();
    if (style.json) continue;
    std::printf("%-12s %-18s %10.1f us %10.1f %-8s %4.0f%% of the peak\n", workload.name.c_str(),
                to_string(row.shape).c_str(), 1e6 * row.seconds, rate / 1e9, multiplies ? "GFLOP/s" : "GB/s",
                100 * share);
  }
  if (style.json) {
    print({{"device", device.name()},
           {"description", info.description},
           {"dtype", name_of(dtype)},
           {"bytes_per_second", bandwidth},
           {"flops_per_second", flops},
           {"rows", rows}});
  }
  return 0;
}

}  // namespace raddle::cli
