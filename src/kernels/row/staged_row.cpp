#include "kernels/row/staged_row.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/counters.h"
#include "core/format.h"
#include "core/numbers.h"
#include "ir/passes.h"
#include "kernels/key_writer.h"
#include "kernels/row/row_kernel.h"
#include "lang/gpu.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

constexpr std::string_view ptx_source =
#include "kernels/hopper/ptx.cu.inc"
    ;
constexpr std::string_view cluster_source =
#include "kernels/row/cluster_row.cu.inc"
    ;

/// The loads that several passes need, except those that all rows share, which stay in the cache.
std::vector<int> reread_loads(const Problem& problem) {
  const RowPasses passes(problem);
  // The first and the last pass that needs each step.
  std::vector<std::pair<int, int>> uses(problem.steps.size(), {passes.count, -1});
  const auto use = [&](int step, std::pair<int, int> span) {
    uses[step] = {std::min(uses[step].first, span.first), std::max(uses[step].second, span.second)};
  };
  for (const Store store : problem.stores) use(store.step, {passes.count - 1, passes.count - 1});
  std::vector<int> loads;
  for (int i = static_cast<int>(problem.steps.size()) - 1; i >= 0; --i) {
    const Step& step = problem.steps[i];
    if (step.kind == StepKind::reduce) uses[i] = {passes.pass_of[i] - 1, passes.pass_of[i] - 1};
    for (const int argument : step.arguments) {
      if (argument >= 0) use(argument, uses[i]);
    }
    if (step.kind != StepKind::load || uses[i].first >= uses[i].second) continue;
    const Access& access = problem.accesses[step.access];
    const bool is_shared = problem.extent(problem.axes[0]) > 1 &&
                           std::all_of(access.strides.begin(), access.strides.begin() + problem.axes[0].stop,
                                       [](std::int64_t stride) { return stride == 0; });
    // An asynchronous copy moves whole, aligned pieces of a dtype that the emitters know.
    const bool can_copy =
        access.aligned && problem.lanes * size_of(access.dtype) >= piece_bytes && !is_complex(access.dtype);
    if (!is_shared && can_copy) loads.push_back(i);
  }
  return loads;
}

std::int64_t part_length_for(const Problem& problem, std::int64_t length, int parts) {
  // Parts start on a line of the cache.
  constexpr std::int64_t line_spans = 8;
  return round_up(ceil_div(length, parts), line_spans * problem.lanes);
}

std::int64_t longest_part(const Problem& problem, int parts) {
  return part_length_for(problem, size_class(problem.extent(problem.axes[1])), parts);
}

std::int64_t staged_bytes(const Problem& problem, int parts) {
  std::int64_t bytes = 0;
  for (const int step : reread_loads(problem)) bytes += size_of(problem.steps[step].dtype);
  return bytes * longest_part(problem, parts);
}

class StagedRowVariant final : public Variant {
 public:
  StagedRowVariant(int threads, int parts)
      : tiling_{.team = {.size = threads, .unroll = 2}, .staged_parts = parts} {}

  std::string name() const override {
    return text("staged row threads {} parts {}", tiling_.team.size, tiling_.staged_parts);
  }

  void build(const Problem& problem, runtime::Backend& backend) override {
    const ir::Kernel traced = trace_row(problem, tiling_, backend.capabilities().subgroup_size);
    kernel_ = tiling_.staged_parts == 1 ? &compile(backend, traced)
                                        : &compile(backend, in_cluster(problem, ir::finalize(traced)));
  }

  void launch(const Problem& problem, Launcher& launcher) const override {
    const std::int64_t rows = problem.extent(problem.axes[0]);
    const int parts = tiling_.staged_parts;
    launcher.begin(problem);
    launcher.add({rows, parts, part_length_for(problem, problem.extent(problem.axes[1]), parts), 1});
    if (parts == 1) return launcher.launch(*kernel_, rows);
    const int unused = 0;
    launcher.stream().launch(*kernel_, {.groups = rows * parts,
                                        .bindings = launcher.bindings(),
                                        .scalars = launcher.scalars(),
                                        .native_parameter = std::as_bytes(std::span(&unused, 1))});
    counters.kernels_launched.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  runtime::NativeKernel in_cluster(const Problem& problem, ir::Kernel function) const {
    const RowPasses passes(problem);
    std::string reduction_passes;
    for (const int step : passes.reductions) reduction_passes += text("{}, ", passes.pass_of[step] - 1);
    const std::int64_t barriers = round_up(ir::shared_offsets(function).back(), piece_bytes);
    const std::string settings = text(
        "#define RD_OPERAND_TYPE \"bf16\"\n#define RD_REDUCTION_PASSES {}\n"
        "constexpr int threads = {}, parts = {}, passes = {}, barriers_offset = {};\n",
        reduction_passes, function.threads, tiling_.staged_parts, passes.count, barriers);
    return {.entry = "cluster_row",
            .source = text("{}{}{}", settings, ptx_source, cluster_source),
            .function = std::move(function),
            .threads = tiling_.team.size,
            .cluster_size = tiling_.staged_parts,
            .shared_bytes = barriers + passes.count * std::int64_t{sizeof(std::uint64_t)}};
  }

  RowTiling tiling_;
  const runtime::Executable* kernel_ = nullptr;
};

}  // namespace

StagedRow::StagedRow(const FusedCode& code, int parts)
    : code_(code), parts_(parts), loads_(reread_loads(code.problem())), arrays_(code.problem().steps.size()) {
  const Problem& problem = code.problem();
  // The mailboxes are laid out as cluster_row.cu expects.
  for (const int step : parts > 1 ? RowPasses(problem).reductions : std::vector<int>()) {
    const DType dtype = accumulator_of(problem.steps[step].dtype);
    arrays_[step] = code.builder().shared(dtype, (parts + 1) * piece_bytes / size_of(dtype));
  }
  for (const int step : loads_)
    arrays_[step] = code.builder().shared(problem.steps[step].dtype, longest_part(problem, parts));
}

void StagedRow::fetch(lang::Team& team, const Point& row, Value first, Value stop) const {
  const Problem& problem = code_.problem();
  Builder& builder = code_.builder();
  team.for_each(first, stop, problem.lanes, [&](const Span& span) {
    Point point = row;
    code_.fix(point, problem.axes[1], span);
    team.commit(span, [&, point, span] {
      for (const int step : loads_) {
        const int access = problem.steps[step].access;
        const Array global = builder.global(problem.accesses[access].binding, arrays_[step].dtype());
        for (int lane = 0; lane < span.lanes; lane += piece_bytes / size_of(global.dtype())) {
          lang::copy_async(arrays_[step], cast(span.index - first, int32) + lane, global,
                           point.offsets[access] + lane, builder.constant(1, bool_));
        }
      }
    });
  });
  lang::copy_commit(builder);
  lang::copy_wait(builder, 0);
  lang::barrier(builder);
}

void StagedRow::read(Point& point, Value position) const {
  for (const int step : loads_) {
    const Array array = arrays_[step];
    point.values[step] =
        cast(array.load(cast(position, int32), code_.problem().lanes), accumulator_of(array.dtype()));
  }
}

void StagedRow::send(int step, Value partial) const {
  arrays_[step].store(parts_ * piece_bytes / size_of(partial.dtype()), partial);
}

Value StagedRow::receive(int step) const {
  const Array mailbox = arrays_[step];
  Value total = mailbox.load(0);
  for (int part = 1; part < parts_; ++part) {
    total = ir::apply(code_.problem().steps[step].combine,
                      {total, mailbox.load(part * piece_bytes / size_of(mailbox.dtype()))});
  }
  return total;
}

Variants staged_row_variants(const Problem& problem, const Capabilities& capabilities) {
  // Leaves room for the reductions, and for the driver's share of each workgroup.
  constexpr std::int64_t spare_bytes = 8 << 10;
  // A smaller part has too little to do between its reductions.
  constexpr std::int64_t least_part_bytes = 24 << 10;
  constexpr std::size_t most_variants = 4;
  constexpr std::int64_t bytes_per_thread = 128;
  // Up to here, registers hold the rows of several workgroups on each compute unit.
  constexpr std::int64_t longest_row_for_registers = 8 << 10;
  Variants variants;
  if (!capabilities.async_copies || is_across_rows(problem) ||
      size_class(problem.extent(problem.axes[1])) <= longest_row_for_registers) {
    return variants;
  }
  const int most_parts = capabilities.native == runtime::NativeTarget::hopper ? 8 : 1;
  // Small parts come first: with several on a compute unit, some wait for memory while others compute.
  for (int parts = most_parts; parts >= 1 && variants.size() < most_variants; parts /= 2) {
    const std::int64_t bytes = staged_bytes(problem, parts);
    if (bytes < least_part_bytes || bytes + spare_bytes > capabilities.shared_bytes) continue;
    const std::int64_t wanted = std::min<std::int64_t>(bytes / bytes_per_thread, capabilities.max_threads);
    const int more = static_cast<int>(power_of_two_above(wanted));
    for (const int threads : more == wanted ? std::array{more, more / 2} : std::array{more / 2, more})
      variants.push_back(std::make_unique<StagedRowVariant>(threads, parts));
  }
  return variants;
}

}  // namespace raddle::kernels
