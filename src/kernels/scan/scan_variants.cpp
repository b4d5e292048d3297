#include <algorithm>
#include <bit>
#include <cmath>
#include <string>

#include "core/arithmetic.h"
#include "core/format.h"
#include "kernels/scan/hopper_scan.h"
#include "kernels/scan/scan_kernel.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

/// What a CPU workgroup should have to do, so that handing it to another thread pays.
constexpr std::int64_t cpu_group_elements = 32 << 10;
/// Lavapipe ends a thread's loops after 65,535 rounds in all.
constexpr std::int64_t most_rounds = 16 << 10;

class Scan final : public Routine {
 public:
  explicit Scan(const ScanGeometry& sizes)
      : Routine({.name = "scan", .work = sizes.outer * sizes.length * sizes.inner, .takes_complex = true}),
        geometry(sizes) {}

  void write_key(const Problem& problem, const Capabilities& capabilities, KeyWriter& key) const override {
    key.fields(geometry.kind, geometry.includes_initial, capabilities.is_gpu() ? gpu_lanes(problem) : 0);
    for (const std::int64_t size : {geometry.outer, geometry.length, geometry.inner})
      key.word(power_of_two_above(size));
  }
  Variants variants(const Problem& problem, const Capabilities& capabilities) const override;

  /// The widest aligned vectors.
  int gpu_lanes(const Problem& problem) const {
    if (!is_piece_aligned(problem, 0) || (geometry.inner == 1 && geometry.includes_initial)) return 1;
    const int size = std::max({size_of(problem.operand_dtypes[0]), size_of(problem.accesses[0].dtype), 2});
    int lanes = piece_bytes / size;
    while ((geometry.inner > 1 ? geometry.inner : geometry.length) % lanes != 0) lanes /= 2;
    return lanes;
  }

  ScanGeometry geometry;
};

class ScanVariant final : public Variant {
 public:
  ScanVariant(const lang::TeamShape& team, int lanes, std::int64_t parts)
      : tiling_{team, lanes, parts > 1}, most_parts_(parts) {}

  std::string name() const override {
    return text("scan team {}x{} unroll {} lanes {} parts {}", tiling_.team.size, tiling_.team.teams,
                tiling_.team.unroll, tiling_.lanes, most_parts_);
  }

  void build(const Problem& problem, runtime::Backend& backend) override {
    const auto stage = [&](ScanStage which) {
      return &compile(backend, trace_scan(problem, tiling_, which, backend.capabilities().subgroup_size));
    };
    if (tiling_.split) totals_ = stage(ScanStage::totals);
    scan_ = stage(ScanStage::scan);
  }

  void launch(const Problem& problem, Launcher& launcher) const override {
    const ScanGeometry& at = scan_of(problem);
    const lang::TeamShape& team = tiling_.team;
    const int strip = at.inner > 1 ? tiling_.lanes : 1;
    const int step = team.size * team.unroll * tiling_.lanes / strip;
    const std::int64_t part_length = round_up(ceil_div(at.length, most_parts_), step);
    const std::int64_t parts = ceil_div(at.length, part_length);
    const std::int64_t tasks = at.outer * parts * ceil_div(at.inner, strip);
    const std::int64_t per_group =
        team.threads() > 1 ? team.teams : ceil_div(cpu_group_elements, part_length * strip + 16);
    runtime::Block workspace;
    if (tiling_.split) {
      const int size = size_of(scan_accumulator(problem.accesses[0].dtype));
      workspace = launcher.allocator().allocate(at.outer * parts * at.inner * size);
    }
    for (const runtime::Executable* kernel : {totals_, scan_}) {
      if (kernel == nullptr) continue;
      launcher.begin(problem);
      if (workspace) launcher.add(workspace.binding());
      launcher.add({tasks, per_group, at.length, at.inner, parts, part_length});
      launcher.launch(*kernel, ceil_div(tasks, per_group));
    }
  }

 private:
  ScanTiling tiling_;
  std::int64_t most_parts_;
  const runtime::Executable* totals_ = nullptr;
  const runtime::Executable* scan_ = nullptr;
};

/// Chooses from the sizes' classes, which are all that a key holds.
class ScanChoices {
 public:
  ScanChoices(const Problem& problem, const Capabilities& capabilities)
      : problem_(problem),
        capabilities_(capabilities),
        scan_(routine_of<Scan>(problem)),
        outer_(power_of_two_above(scan_.geometry.outer)),
        length_(power_of_two_above(scan_.geometry.length)),
        inner_(power_of_two_above(scan_.geometry.inner)) {}

  Variants take() {
    if (capabilities_.is_gpu()) {
      inner_ > 1 ? add_gpu_strips() : add_gpu_rows();
    } else {
      inner_ > 1 ? add_cpu_strips() : add_cpu_rows();
    }
    return std::move(variants_);
  }

 private:
  void add(const lang::TeamShape& team, std::int64_t lanes, std::int64_t parts) {
    auto variant =
        std::make_unique<ScanVariant>(team, static_cast<int>(lanes), std::max<std::int64_t>(parts, 1));
    const auto is_same = [&](const auto& other) { return other->name() == variant->name(); };
    if (std::none_of(variants_.begin(), variants_.end(), is_same)) variants_.push_back(std::move(variant));
  }

  /// The count of threads must not decide this: it would change the order of the sums.
  void add_cpu_rows() {
    const std::int64_t lanes = std::min<std::int64_t>(capabilities_.vector_lanes, length_);
    if (outer_ < 16) add({}, lanes, std::min(length_ / (2 * cpu_group_elements), 256 / outer_));
    add({}, lanes, 1);
  }

  void add_cpu_strips() {
    const std::int64_t lanes = std::min<std::int64_t>(std::max(capabilities_.vector_lanes, 64), inner_);
    if (outer_ * inner_ / lanes < 16)
      add({}, lanes, std::min<std::int64_t>(length_ * lanes / cpu_group_elements, 64));
    add({}, lanes, 1);
    // Longer runs of each row suit the prefetcher.
    if (scan_.geometry.kind != ScanKind::log_sum_exp) add({}, std::min<std::int64_t>(256, inner_), 1);
  }

  int most_threads() const {
    return static_cast<int>(std::bit_floor(std::min<unsigned>(capabilities_.max_threads, 256)));
  }

  void add_gpu_rows() {
    const int lanes = scan_.gpu_lanes(problem_);
    const std::int64_t spans = std::max<std::int64_t>(length_ / lanes, 1);
    const int threads = most_threads();
    // With no shuffles, each thread has a slot of shared memory for each of its items.
    const int slot_bytes = size_of(scan_accumulator(problem_.accesses[0].dtype));
    const int most_items = capabilities_.subgroup_size == 1 && slot_bytes > 4 ? 2 : 4;
    const auto add_team = [&](std::int64_t widest, int wanted_items, std::int64_t parts) {
      const int size =
          static_cast<int>(std::clamp(spans / wanted_items, std::min<std::int64_t>(spans, 8), widest));
      const int items =
          static_cast<int>(std::clamp<std::int64_t>(spans / size, 1, std::min(wanted_items, most_items)));
      parts = std::max(parts, spans / (size * items) / most_rounds);
      add({.size = size, .teams = std::max(threads / 2 / size, 1), .unroll = items}, lanes, parts);
    };
    const std::int64_t to_fill = std::int64_t{8} * capabilities_.compute_units / outer_;
    const std::int64_t rounds = spans / (threads * 4);
    if (to_fill >= 4 && rounds >= 8) {
      for (const std::int64_t parts : {to_fill, to_fill / 2, to_fill * 2})
        add_team(threads, 4, std::min(parts, rounds));
      if (capabilities_.native == runtime::NativeTarget::hopper && !is_complex(problem_.accesses[0].dtype))
        add_single_passes(lanes, slot_bytes);
    }
    add_team(threads, 4, 1);
    add_team(threads, 2, 1);
    // A subgroup for each row needs no barriers.
    if (to_fill == 0 && capabilities_.subgroup_size >= 8 && rounds <= 64)
      add_team(capabilities_.subgroup_size, 4, 1);
  }

  void add_single_passes(int lanes, int total_bytes) {
    constexpr int thread_bytes = 128;
    for (const int warps : {16, 8}) {
      variants_.push_back(hopper_scan(
          {.size = capabilities_.subgroup_size, .teams = warps, .unroll = thread_bytes / total_bytes / lanes},
          lanes));
    }
  }

  void add_gpu_strips() {
    const lang::TeamShape team{.teams = most_threads() / 2, .unroll = length_ <= 4 ? 4 : 8};
    // Each part reads the totals of those before it.
    const auto most_parts = static_cast<std::int64_t>(std::sqrt(static_cast<double>(length_)));
    const std::int64_t least_parts = length_ / team.unroll / most_rounds;
    for (const int lanes : {scan_.gpu_lanes(problem_), 1}) {
      const std::int64_t tasks = std::max<std::int64_t>(outer_ * inner_ / lanes, 1);
      for (const std::int64_t threads_per_unit : {512, 128}) {
        const std::int64_t parts =
            std::min(threads_per_unit * capabilities_.compute_units / tasks, most_parts);
        add(team, lanes, std::max(parts >= 4 && length_ >= 128 ? parts : 1, least_parts));
      }
    }
    // Teams that share strips read the operand only once, but each of their threads combines every run's
    // total.
    const int lanes = scan_.gpu_lanes(problem_);
    if (length_ < 128 || least_parts > 1 || scan_.geometry.kind == ScanKind::log_sum_exp) return;
    for (const int size : {32, 16})
      add({.size = size, .teams = most_threads() / size, .interleaved = true, .unroll = 8}, lanes, 1);
  }

  const Problem& problem_;
  const Capabilities& capabilities_;
  const Scan& scan_;
  std::int64_t outer_;
  std::int64_t length_;
  std::int64_t inner_;
  Variants variants_;
};

Variants Scan::variants(const Problem& problem, const Capabilities& capabilities) const {
  return ScanChoices(problem, capabilities).take();
}

}  // namespace

const ScanGeometry& scan_of(const Problem& problem) { return routine_of<Scan>(problem).geometry; }

std::shared_ptr<const Routine> scan_routine(const ScanGeometry& geometry) {
  return std::make_shared<Scan>(geometry);
}

}  // namespace raddle::kernels
