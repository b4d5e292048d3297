#include "core/arithmetic.h"
#include "kernels/recurrent/delta_kernels.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

bool has_fragment_rows(const Capabilities& capabilities) {
  return capabilities.matrix_rows && capabilities.max_bindings >= 10;
}

class GatedDelta final : public Routine {
 public:
  GatedDelta(const DeltaGeometry& at, const Capabilities& capabilities)
      : Routine({.name = "gated_delta_rule",
                 .work = at.batch * at.length * at.heads * at.key_size * at.value_size / 8,
                 .own_bindings = has_fragment_rows(capabilities) ? 2 : 0}),
        geometry_(at) {}

  const DeltaGeometry& geometry() const { return geometry_; }
  std::int64_t rows() const { return geometry_.batch * geometry_.heads; }
  std::int64_t chunks() const { return rows() * ceil_div(geometry_.length, ir::tile_size); }

  void write_key(const Problem& problem, const Capabilities& /*capabilities*/,
                 KeyWriter& key) const override {
    key.fields(geometry_.key_size, geometry_.normalizes, problem.operand_dtypes.size());
    key.fields(is_short(), fills_a_tile(), key_lanes(problem), value_lanes(problem));
    key.word(geometry_.value_size);
    key.word(geometry_.heads / geometry_.key_heads);
    key.word(power_of_two_above(rows()));
    key.reach(chunks() * FragmentTiling::matrix_elements);
  }

  Variants variants(const Problem& problem, const Capabilities& capabilities) const override {
    Variants variants;
    if (!capabilities.is_gpu()) {
      add_vectors(variants, capabilities);
      return variants;
    }
    add_fragments(variants, problem, capabilities);
    add_steps(variants, problem, capabilities);
    return variants;
  }

  ir::Kernel trace(const Problem& problem, const Capabilities& /*capabilities*/,
                   const VectorTiling& tiling) const {
    return trace_delta_in_vectors(problem, geometry_, tiling);
  }
  std::int64_t prepare_launch(const Problem& problem, Launcher& launcher, const VectorTiling& tiling) const {
    DeltaCode::add_arguments(problem, geometry_, launcher);
    return rows() * ceil_div(geometry_.value_size, tiling.width);
  }

  ir::Kernel trace(const Problem& problem, const Capabilities& capabilities, const StepTiling& tiling) const {
    return trace_delta_in_steps(problem, geometry_, tiling, capabilities.subgroup_size);
  }
  std::int64_t prepare_launch(const Problem& problem, Launcher& launcher, const StepTiling& tiling) const {
    const std::int64_t tasks = rows() * (geometry_.value_size / tiling.lanes);
    DeltaCode::add_arguments(problem, geometry_, launcher);
    launcher.add({tasks});
    return ceil_div(tasks, tiling.team.teams);
  }

 private:
  bool is_short() const { return geometry_.length <= 2; }
  bool fills_a_tile() const { return geometry_.length >= ir::tile_size; }

  /// The most elements of an operand, up to a piece, that a GPU can load at once.
  int lanes_of(const Problem& problem, int operand, std::int64_t size) const {
    int lanes = piece_bytes / size_of(problem.operand_dtypes[operand]);
    while (lanes > 1 &&
           (size % lanes != 0 || !moves_in_vectors(problem, operand, geometry_.strides[operand], lanes)))
      lanes /= 2;
    return lanes;
  }
  int key_lanes(const Problem& problem) const {
    return std::min(lanes_of(problem, DeltaCode::q, geometry_.key_size),
                    lanes_of(problem, DeltaCode::k, geometry_.key_size));
  }
  int value_lanes(const Problem& problem) const {
    const bool is_aligned = problem.operand_dtypes.size() <= DeltaCode::first_state ||
                            is_piece_aligned(problem, DeltaCode::first_state);
    return is_aligned ? lanes_of(problem, DeltaCode::v, geometry_.value_size) : 1;
  }

  void add_vectors(Variants& variants, const Capabilities& capabilities) const {
    constexpr std::int64_t most_state_elements = 32 << 10;
    const std::int64_t columns = power_of_two_above(geometry_.value_size);
    const std::int64_t keys = power_of_two_above(geometry_.key_size);
    const std::int64_t widest = std::min(columns, most_state_elements / keys);
    const auto add = [&](int chunk, int registers) {
      const int lanes = static_cast<int>(
          std::min<std::int64_t>(std::int64_t{registers} * capabilities.vector_lanes, widest));
      int width = static_cast<int>(widest);
      while (width > lanes &&
             power_of_two_above(rows()) * columns < std::int64_t{width} * capabilities.compute_units)
        width /= 2;
      const int packed = static_cast<int>(std::min<std::int64_t>(capabilities.vector_lanes, keys));
      add_tiling<GatedDelta>(variants, VectorTiling{chunk, lanes, width, packed});
    };
    if (is_short()) return add(1, 4);
    // The sums of a chunk take two registers for each time, of AVX-512's 32 or of 16.
    if (capabilities.vector_lanes != 16) return add(4, 1);
    add(4, 2);
    add(8, 1);
    add(6, 2);
  }

  void add_steps(Variants& variants, const Problem& problem, const Capabilities& capabilities) const {
    const int keys = static_cast<int>(power_of_two_above(geometry_.key_size));
    const auto add = [&](int wanted_rows, int wanted_lanes, int threads, bool interleaved, int ahead) {
      const int size =
          std::clamp(keys / wanted_rows, 1,
                     capabilities.subgroup_size > 1 && !interleaved ? capabilities.subgroup_size : 32);
      const int rows_each = keys / size;
      const bool is_lean = rows_each <= 16 && problem.operand_dtypes[0] != float64;
      const bool overlaps = is_lean && size <= capabilities.subgroup_size && !capabilities.software;
      add_tiling<GatedDelta>(variants,
                             StepTiling{.team = {.size = size,
                                                 .teams = std::min(threads, capabilities.max_threads) / size,
                                                 .interleaved = interleaved},
                                        .lanes = is_lean ? std::min(wanted_lanes, value_lanes(problem)) : 1,
                                        .key_lanes = std::min(key_lanes(problem), rows_each),
                                        .ahead = overlaps ? ahead : 1});
    };
    if (is_short()) {
      // The state's trip through memory is all that counts, and interleaved teams read whole rows of it.
      add(8, 4, 128, true, 1);
      add(16, 4, 256, true, 1);
      add(8, 4, 128, false, 1);
    } else if (variants.empty()) {
      add(8, 2, 64, false, 4);
      add(8, 4, 64, false, 3);
      add(16, 2, 64, false, 2);
    }
  }

  void add_fragments(Variants& variants, const Problem& problem, const Capabilities& capabilities) const;

  DeltaGeometry geometry_;
};

class InFragments final : public Variant {
 public:
  explicit InFragments(FragmentTiling tiling) : tiling_(tiling) {}

  std::string name() const override {
    return text("fragments, {} subgroups, {} stages", tiling_.subgroups, tiling_.stages);
  }

  void build(const Problem& problem, runtime::Backend& backend) override {
    const DeltaGeometry& geometry = routine_of<GatedDelta>(problem).geometry();
    const int subgroup_size = backend.capabilities().subgroup_size;
    triangles_ = &compile(backend, trace_delta_triangles(problem, geometry, subgroup_size));
    chunks_ = &compile(backend, trace_delta_in_fragments(problem, geometry, tiling_, subgroup_size));
  }

  void launch(const Problem& problem, Launcher& launcher) const override {
    const auto& rule = routine_of<GatedDelta>(problem);
    const runtime::Block matrices =
        launcher.allocator().allocate(rule.chunks() * FragmentTiling::matrix_elements * 2);
    const runtime::Block factors =
        launcher.allocator().allocate(rule.chunks() * FragmentTiling::factor_elements * 4);
    launcher.begin(problem);
    DeltaCode::add_arguments(problem, rule.geometry(), launcher);
    launcher.add(matrices.binding());
    launcher.add(factors.binding());
    launcher.launch(*triangles_, rule.chunks());
    launcher.launch(*chunks_, rule.rows() * (rule.geometry().value_size / tiling_.width()));
  }

 private:
  FragmentTiling tiling_;
  const runtime::Executable* triangles_ = nullptr;
  const runtime::Executable* chunks_ = nullptr;
};

void GatedDelta::add_fragments(Variants& variants, const Problem& problem,
                               const Capabilities& capabilities) const {
  constexpr int most_keys = 256;
  if (!has_fragment_rows(capabilities) || !multiplies_fragments(capabilities, problem.operand_dtypes[0]) ||
      !fills_a_tile() || geometry_.key_size % ir::tile_size != 0 || geometry_.key_size > most_keys ||
      key_lanes(problem) < 8 || value_lanes(problem) < 8) {
    return;
  }
  for (const int subgroups : {4, 2, 8, 1}) {
    FragmentTiling tiling{.subgroups = subgroups, .stages = 4};
    const auto fits = [&] {
      return tiling.shared_bytes(static_cast<int>(geometry_.key_size)) <= capabilities.shared_bytes;
    };
    if (!fits()) tiling.stages = 2;
    const int threads = subgroups * capabilities.subgroup_size;
    if (fits() && geometry_.value_size % tiling.width() == 0 && variants.size() < 3 &&
        threads >= ir::tile_size && threads <= capabilities.max_threads) {
      variants.push_back(std::make_unique<InFragments>(tiling));
    }
  }
}

}  // namespace

std::shared_ptr<const Routine> gated_delta_routine(const DeltaGeometry& geometry,
                                                   const Capabilities& capabilities) {
  return std::make_shared<GatedDelta>(geometry, capabilities);
}

}  // namespace raddle::kernels
