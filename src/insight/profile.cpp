#include "raddle/profile.h"

#include <algorithm>
#include <map>

#include "fusion/kernel_clock.h"
#include "insight/units.h"
#include "raddle/error.h"
#include "raddle/stream.h"

namespace raddle {

struct Profile::State final : fusion::KernelListener {
  struct Entry {
    Device device;
    ProfileRow row;
  };

  void hear(const fusion::KernelWork& work, const std::string& variant, Device device,
            double seconds) override {
    const std::string key =
        text("{} {} {} {} {}", device.name(), work.dtype, work.shape, work.operations, variant);
    const ProfileRow fresh{work.operations, variant, device.name(), work.shape, work.dtype};
    ProfileRow& row = entries.try_emplace(key, Entry{device, fresh}).first->second.row;
    ++row.calls;
    row.seconds += seconds;
    row.bytes += static_cast<double>(work.bytes_read + work.bytes_written);
    row.flops += work.flops;
  }

  std::map<std::string, Entry> entries;
  bool is_running = true;
};

Profile::Profile() : state_(std::make_unique<State>()) {
  synchronize();
  fusion::add_listener(*state_);
}

Profile::~Profile() { fusion::remove_listener(*state_); }

std::vector<ProfileRow> Profile::stop() {
  if (state_->is_running) synchronize();
  state_->is_running = false;
  fusion::remove_listener(*state_);
  std::vector<ProfileRow> rows;
  for (const auto& [key, entry] : state_->entries) {
    ProfileRow& row = rows.emplace_back(entry.row);
    if (row.seconds <= 0) continue;
    try {
      row.bandwidth_share = row.bytes / row.seconds / measured_bandwidth(entry.device);
      if (row.flops > 0) row.flops_share = row.flops / row.seconds / measured_flops(row.dtype, entry.device);
    } catch (const MemoryError&) {
      // A full device has no room for the yardstick, and the times are still worth having.
    }
  }
  std::stable_sort(rows.begin(), rows.end(),
                   [](const ProfileRow& a, const ProfileRow& b) { return a.seconds > b.seconds; });
  return rows;
}

std::string to_string(std::span<const ProfileRow> rows) {
  using Line = std::array<std::string, 9>;
  constexpr std::size_t numeric_columns = 6;
  double total = 0;
  for (const ProfileRow& row : rows) total += row.seconds;
  std::vector<Line> lines = {
      {"time", "share", "calls", "each", "of bandwidth", "of arithmetic", "operations", "over", "variant"}};
  for (const ProfileRow& row : rows) {
    const auto rate = [&](double amount, std::string_view unit, double share) {
      return share > 0 ? text("{} {:3.0f}%", insight::with_unit(amount / row.seconds, unit), 100 * share)
                       : "-";
    };
    lines.push_back({text("{:.3f} ms", 1e3 * row.seconds),
                     text("{:.0f}%", total > 0 ? 100 * row.seconds / total : 0), text("{}", row.calls),
                     text("{:.1f} us", 1e6 * row.seconds / static_cast<double>(row.calls)),
                     rate(row.bytes, "B/s", row.bandwidth_share), rate(row.flops, "FLOP/s", row.flops_share),
                     row.operations, text("{} {} {}", row.device, row.dtype, row.shape), row.variant});
  }
  std::array<std::size_t, std::tuple_size_v<Line>> widths = {};
  for (const Line& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  std::string out;
  for (const Line& line : lines) {
    for (std::size_t i = 0; i + 1 < line.size(); ++i)
      out += text(i < numeric_columns ? "{:>{}}  " : "{:<{}}  ", line[i], widths[i]);
    out += line.back() + '\n';
  }
  return out;
}

}  // namespace raddle
