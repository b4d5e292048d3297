#include "raddle/explain.h"

#include <algorithm>
#include <map>

#include "core/json_text.h"
#include "fusion/forecast.h"
#include "fusion/operation_scope.h"
#include "fusion/queue.h"
#include "insight/units.h"
#include "tune/choice.h"

namespace raddle {
namespace {

using fusion::GroupForecast;
using insight::with_unit;

struct Explained : GroupForecast {
  std::string variant;
  std::string basis;
  std::vector<std::string> candidates;
  std::vector<kernels::CodeListing::Kernel> code;
};

Explained complete(GroupForecast forecast, runtime::Backend& backend, bool wants_code) {
  Explained group;
  static_cast<GroupForecast&>(group) = std::move(forecast);
  tune::Outlook outlook = tune::outlook_for(group.problem, group.planned_variant, backend);
  group.candidates = tune::names_of(outlook.variants);
  group.variant = group.candidates[0];
  group.basis = outlook.basis;
  if (!wants_code) return group;
  group.variant = tune::first_that_builds(group.problem, std::move(outlook.variants), backend)->name();
  // Anew, so that the listing has none of the variants that the device refused.
  const kernels::Variants again = tune::outlook_for(group.problem, group.variant, backend).variants;
  kernels::CodeListing listing;
  again[0]->build(group.problem, backend);
  group.code = std::move(listing.kernels);
  return group;
}

std::string traffic_of(const fusion::KernelWork& work) {
  return text("reads {}, writes {}{}", with_unit(static_cast<double>(work.bytes_read), "B"),
              with_unit(static_cast<double>(work.bytes_written), "B"),
              work.flops > 0 ? ", " + with_unit(work.flops, "FLOP") : "");
}

std::vector<int> earlier_groups_of(const Explained& group) {
  std::vector<int> numbers;
  for (const GroupForecast::Source& source : group.sources) {
    if (source.group >= 0 && std::count(numbers.begin(), numbers.end(), source.group + 1) == 0)
      numbers.push_back(source.group + 1);
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

template <typename Items, typename Print>
std::string joined(const Items& items, std::string_view separator, Print print) {
  std::string out;
  for (const auto& item : items) out.append(out.empty() ? "" : separator).append(print(item));
  return out;
}

std::string number_text(std::int64_t number) { return text("{}", number); }

std::string as_text(const Tensor& x, std::span<const Explained> groups, const ExplainOptions& options) {
  const std::string subject = text("{} {} on {}", x.dtype(), x.shape(), x.device().name());
  if (groups.empty()) return subject + ": waits for no kernel.\n";
  double bytes = 0;
  for (const Explained& group : groups)
    bytes += static_cast<double>(group.work.bytes_read + group.work.bytes_written);
  std::string out =
      text("{}: {} {} {}\n", subject, groups.size(),
           groups.size() > 1 ? "groups, which move" : "group, which moves", with_unit(bytes, "B"));
  int number = 0;
  for (const Explained& group : groups) {
    out += text("\n{}. {}\n   over     {} {}\n   variant  {} ({})\n   traffic  {}\n", ++number,
                group.work.operations, group.work.dtype, group.work.shape, group.variant, group.basis,
                traffic_of(group.work));
    if (const std::vector<int> earlier = earlier_groups_of(group); !earlier.empty())
      out += text("   after    {}\n", joined(earlier, ", ", number_text));
    out += text("   ends     because {}\n", group.stop);
    if ((options.ir || options.source) && group.code.empty())
      out += "   code     is precompiled in the library\n";
    for (const auto& [name, ir, source] : group.code) {
      if (options.ir && !ir.empty()) out += text("\n--- IR of {}\n{}", name, ir);
      if (options.source)
        out += text("\n--- source of {}\n{}", name, source.empty() ? "None: it is run as it is.\n" : source);
    }
  }
  return out;
}

std::string as_json(const Tensor& x, std::span<const Explained> groups, const ExplainOptions& options) {
  const auto kernel_text = [&](const kernels::CodeListing::Kernel& kernel) {
    return text(R"({{"name": {}{}{}}})", json_string(kernel.name),
                options.ir ? ", \"ir\": " + json_string(kernel.ir) : "",
                options.source ? ", \"source\": " + json_string(kernel.source) : "");
  };
  const auto group_text = [&](const Explained& group) {
    const fusion::KernelWork& work = group.work;
    return text(
        R"(  {{"operations": {}, "dtype": "{}", "shape": {}, "variant": {}, "basis": {}, "candidates": [{}], )"
        R"("bytes_read": {}, "bytes_written": {}, "flops": {}, "after": [{}], "ends_because": {}, "code": [{}]}})",
        json_string(work.operations), work.dtype, work.shape, json_string(group.variant),
        json_string(group.basis), joined(group.candidates, ", ", json_string), work.bytes_read,
        work.bytes_written, work.flops, joined(earlier_groups_of(group), ", ", number_text),
        json_string(group.stop), joined(group.code, ", ", kernel_text));
  };
  return text("{{\"dtype\": \"{}\", \"shape\": {}, \"device\": {}, \"groups\": [\n{}\n]}}\n", x.dtype(),
              x.shape(), json_string(x.device().name()), joined(groups, ",\n", group_text));
}

/// Graphviz reads JSON's escapes of quotes, backslashes and line ends in the same way.
std::string as_dot(std::span<const Explained> groups) {
  std::string out =
      "digraph raddle {\n  node [shape=box, style=rounded, fontname=Helvetica];\n  edge [fontname=Helvetica, "
      "fontsize=10];\n";
  std::map<const void*, std::size_t> tensors;
  int number = 0;
  for (const Explained& group : groups) {
    const std::string label = text("{}. {}\n{} {}\n{}\n{}", ++number, group.work.operations, group.work.dtype,
                                   group.work.shape, group.variant, traffic_of(group.work));
    out += text("  group{} [label={}];\n", number, json_string(label));
    for (const int earlier : earlier_groups_of(group))
      out += text("  group{} -> group{} [label={}];\n", earlier, number,
                  json_string(text(" {}", groups[earlier - 1].stop)));
    for (const GroupForecast::Source& source : group.sources) {
      if (source.group >= 0) continue;
      const auto [tensor, is_new] = tensors.try_emplace(source.identity, tensors.size());
      if (is_new)
        out += text("  tensor{} [shape=plaintext, label=\"{} {}\"];\n", tensor->second, source.dtype,
                    source.shape);
      out += text("  tensor{} -> group{};\n", tensor->second, number);
    }
  }
  return out + "}\n";
}

}  // namespace

std::string explain(const Tensor& x, const ExplainOptions& options) {
  const fusion::OperationScope scope("explain");
  const fusion::Node* node = &fusion::TensorAccess::node(x);
  std::vector<Explained> groups;
  for (GroupForecast& group : forecast(*node->queue, {&node, 1}))
    groups.push_back(complete(std::move(group), node->queue->backend(), options.ir || options.source));
  if (options.format == ExplainFormat::dot) return as_dot(groups);
  return options.format == ExplainFormat::json ? as_json(x, groups, options) : as_text(x, groups, options);
}

}  // namespace raddle
