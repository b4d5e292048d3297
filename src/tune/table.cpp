#include "tune/table.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <mutex>

#include "core/fail.h"

namespace raddle::tune {
namespace {

constexpr std::string_view device_prefix = "device ";
constexpr std::string_view failed_suffix = " failed";
constexpr std::string_view separator = " | ";

/// Removes what is before the first `mark` from `rest`, with the mark, and returns it.
std::string_view take_until(std::string_view& rest, std::string_view mark) {
  const std::string_view taken = rest.substr(0, rest.find(mark));
  rest.remove_prefix(std::min(rest.size(), taken.size() + mark.size()));
  return taken;
}

std::int64_t read_number(std::string_view digits, std::int64_t least) {
  std::int64_t number = 0;
  const auto [stop, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || stop != digits.data() + digits.size() || number < least)
    fail<ValueError>("tuned table: '{}' is not a whole number of at least {}.", digits, least);
  return number;
}

Table::Timing read_timing(std::string_view words) {
  if (words.ends_with(failed_suffix))
    return {std::string(words.substr(0, words.size() - failed_suffix.size())), std::nullopt};
  if (!words.ends_with('%')) return {std::string(words), 0};
  words.remove_suffix(1);
  const std::string_view variant = take_until(words, " +");
  return {std::string(variant), static_cast<int>(read_number(words, 0))};
}

Table::Entry read_entry(std::string_view line) {
  Table::Entry entry;
  for (std::string_view sizes = take_until(line, ": "); !sizes.empty();)
    entry.sizes.push_back(read_number(take_until(sizes, " "), 1));
  while (!line.empty()) entry.timings.push_back(read_timing(take_until(line, separator)));
  return entry;
}

/// In octaves, squared. Infinite if any size is too far off.
double distance_between(const std::vector<std::int64_t>& a, const std::vector<std::int64_t>& b) {
  constexpr double most_octaves = 2;
  if (a.size() != b.size()) return INFINITY;
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double octaves = std::log2(static_cast<double>(a[i]) / static_cast<double>(b[i]));
    if (std::abs(octaves) > most_octaves) return INFINITY;
    sum += octaves * octaves;
  }
  return sum;
}

}  // namespace

const Table::Timing* Table::Entry::timing_of(std::string_view variant) const {
  const auto found =
      std::find_if(timings.begin(), timings.end(), [&](const Timing& at) { return at.variant == variant; });
  return found != timings.end() ? &*found : nullptr;
}

Table::Table(std::string_view lines) {
  std::vector<Entry>* entries = nullptr;
  while (!lines.empty()) {
    const std::string_view line = take_until(lines, "\n");
    if (line.empty() || line.starts_with('#')) continue;
    if (line.starts_with(device_prefix)) {
      device_ = line.substr(device_prefix.size());
    } else if (line.starts_with('[') && line.ends_with(']')) {
      entries = &kinds_[std::string(line.substr(1, line.size() - 2))];
    } else if (entries != nullptr) {
      entries->push_back(read_entry(line));
    } else {
      fail<ValueError>("tuned table: '{}' comes before the first [kind].", line);
    }
  }
}

std::string Table::name_of(const DeviceInfo& info) {
  // The first feature is the compiler's target, which tells two runtimes on one card apart.
  return text("{}, {} compute units, {}", info.description, info.compute_units,
              info.features.empty() ? "" : info.features.front());
}

const Table* Table::shipped_for(const DeviceInfo& info) {
  struct Known {
    std::mutex mutex;
    std::map<std::string, std::optional<Table>> by_device;
  };
  // Never destroyed: another thread may still be working at exit.
  static auto* known = new Known;
  const std::lock_guard lock(known->mutex);
  const auto [place, is_new] = known->by_device.try_emplace(name_of(info));
  auto& [device, table] = *place;
  for (const std::string_view lines : shipped()) {
    if (is_new && lines.find(text("\n{}{}\n", device_prefix, device)) != std::string_view::npos)
      table.emplace(lines);
  }
  return table ? &*table : nullptr;
}

std::optional<std::size_t> Table::choose(const Signature& signature, std::span<const std::string> candidates,
                                         const Entry* left_out) const {
  const auto kind = kinds_.find(signature.kind);
  if (kind == kinds_.end()) return std::nullopt;
  std::optional<std::size_t> choice;
  double least_distance = INFINITY;
  for (const Entry& entry : kind->second) {
    double distance = distance_between(entry.sizes, signature.sizes);
    if (&entry == left_out || distance >= least_distance || entry.timing_of(candidates[0]) == nullptr)
      continue;
    // To displace the heuristic's choice, a variant has to beat the noise, and what other sizes may change.
    const int margin = 1 + (signature.is_product ? static_cast<int>(10 * distance) : 0);
    std::size_t tried = 0;
    std::optional<std::size_t> best;
    int best_percent = 0;
    for (std::size_t i = 0; i < candidates.size(); ++i) {
      const Timing* timing = entry.timing_of(candidates[i]);
      if (timing == nullptr) continue;
      ++tried;
      if (!timing->percent_slower || (best && *timing->percent_slower >= best_percent)) continue;
      best = i;
      best_percent = *timing->percent_slower - (i == 0 ? margin : 0);
    }
    // Each candidate that an entry knows nothing of counts as an octave.
    distance += static_cast<double>(candidates.size() - tried);
    if (tried < 2 || !best || distance >= least_distance) continue;
    least_distance = distance;
    choice = best;
  }
  return choice;
}

const Table::Entry* Table::find(const Signature& signature) const {
  const auto kind = kinds_.find(signature.kind);
  if (kind == kinds_.end()) return nullptr;
  const auto found = std::find_if(kind->second.begin(), kind->second.end(),
                                  [&](const Entry& entry) { return entry.sizes == signature.sizes; });
  return found != kind->second.end() ? &*found : nullptr;
}

void Table::add(const Signature& signature, std::span<const std::string> candidates,
                std::span<const double> seconds) {
  std::multimap<double, std::string> ranked;
  for (std::size_t i = 0; i < candidates.size(); ++i) ranked.emplace(seconds[i], candidates[i]);
  Entry entry{signature.sizes, {}};
  for (const auto& [time, variant] : ranked) {
    Timing& timing = entry.timings.emplace_back(Timing{variant, std::nullopt});
    if (std::isfinite(time)) timing.percent_slower = std::lround(100 * (time / ranked.begin()->first - 1));
  }
  std::vector<Entry>& entries = kinds_[signature.kind];
  const auto next = std::find_if(entries.begin(), entries.end(),
                                 [&](const Entry& other) { return other.sizes > entry.sizes; });
  entries.insert(next, std::move(entry));
}

std::string Table::to_text() const {
  std::string lines = text("{}{}\n", device_prefix, device_);
  for (const auto& [kind, entries] : kinds_) {
    lines += text("\n[{}]\n", kind);
    for (const Entry& entry : entries) {
      for (const std::int64_t& size : entry.sizes)
        lines += text("{}{}", size, &size == &entry.sizes.back() ? ": " : " ");
      for (const Timing& timing : entry.timings) {
        lines += timing.variant;
        if (timing.percent_slower != 0)
          lines += timing.percent_slower ? text(" +{}%", *timing.percent_slower) : std::string(failed_suffix);
        lines += &timing == &entry.timings.back() ? "\n" : separator;
      }
    }
  }
  return lines;
}

}  // namespace raddle::tune
