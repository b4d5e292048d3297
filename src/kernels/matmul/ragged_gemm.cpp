#include "kernels/matmul/ragged_gemm.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
#include "core/numbers.h"
#include "kernels/contraction/hopper_variants.h"
#include "kernels/contraction/host_gemm.h"
#include "kernels/contraction/pair.h"
#include "kernels/epilogue.h"
#include "kernels/matmul/operand_lines.h"

namespace raddle::kernels {
namespace {

using runtime::Backend;
using runtime::Capabilities;

enum Operand : std::uint8_t { a_operand, b_operand, starts_operand, rows_operand };

class RaggedGemm final : public PairableGemm {
 public:
  RaggedGemm(const ContractionGeometry& given, bool gathers_rows)
      : PairableGemm({.name = "ragged_gemm",
                      .epilogue_space = Shape{1, given.m, given.n},
                      .work = given.m * given.n * given.k / 16,
                      .own_bindings = 0,
                      .multiplications = product_of({given.m, given.n, given.k})},
                     given),
        gathers(gathers_rows) {}

  std::int64_t groups() const { return geometry.batches[1]; }

  OperandLines lines_of(const Problem& problem, Operand operand) const {
    OperandLines lines(geometry, operand, problem.bindings[operand].offset);
    // A group may start at any row of `a`, so runs down its rows would not be aligned.
    lines.layout.has_runs &= operand == a_operand
                                 ? lines.layout.along_k
                                 : geometry.b_strides[1] * size_of(geometry.dtype) % piece_bytes == 0;
    return lines;
  }

  bool suits_hopper(const Problem& problem, const Capabilities& capabilities) const {
    return capabilities.native == runtime::NativeTarget::hopper &&
           hopper_gemm_accepts(geometry, problem.bindings[a_operand], problem.bindings[b_operand]);
  }

  void write_key(const Problem& problem, const Capabilities& capabilities, KeyWriter& key) const override {
    key.fields(lines_of(problem, a_operand).kind(), lines_of(problem, b_operand).kind());
    key.word(power_of_two_above(groups()));
    key.word(power_of_two_above(geometry.k));
    key.fields(suits_hopper(problem, capabilities), gathers);
  }

  /// As if the rows were shared out evenly.
  GemmSizes sizes(const Problem& /*problem*/) const override {
    const std::int64_t rows = power_of_two_above(geometry.m);
    const std::int64_t used = std::min(power_of_two_above(groups()), rows);
    return {geometry.dtype, used, rows / used, geometry.n};
  }

  std::int64_t prepare_launch(const Problem& /*problem*/, Launcher& launcher, int rows,
                              int columns) const override {
    launcher.add({groups(), static_cast<std::int64_t>(std::bit_width<std::uint64_t>(groups())), geometry.k});
    launcher.add(std::span(geometry.a_strides).subspan(2));
    launcher.add(std::span(geometry.b_strides).subspan(1));
    return (geometry.m / rows + groups()) * ceil_div(geometry.n, columns);
  }

  std::unique_ptr<GemmCode> trace(FusedCode& code) const override;
  Variants variants(const Problem& problem, const Capabilities& capabilities) const override;
  std::unique_ptr<Variant> reference(const Capabilities& capabilities) const override {
    return with_pairs(GemmRoutine::reference(capabilities));
  }

  const bool gathers;
};

class GatheredOperand final : public StridedOperand {
 public:
  GatheredOperand(const StridedOperand& all, Array rows) : StridedOperand(all), rows_(rows) {}

  State locate(Value outer) const override {
    return StridedOperand::locate(cast(rows_.load(outer), outer.dtype()));
  }

 private:
  Array rows_;
};

class RaggedCode final : public GemmCode {
 public:
  explicit RaggedCode(FusedCode& fused)
      : GemmCode(fused),
        routine_(routine_of<RaggedGemm>(fused.problem())),
        groups_(fused.next_argument()),
        halvings_(fused.next_argument()),
        k_(fused.next_argument()),
        a_strides_(fused.next_arguments<2>()),
        b_strides_(fused.next_arguments<3>()) {}

  /// Group g has the slots from `start(g) / rows + g` on, which are enough for its tiles, and which a binary
  /// search finds with no table. At most one slot of each group stays idle.
  GemmTile locate_tile(Value index, int rows, int columns) const override {
    const Value n = code.extent(code.problem().axes[2]);
    const Value column_tiles = (n + (columns - 1)) / columns;
    const Value slot = index / column_tiles;
    const auto first_slot = [&](Value group) { return start_of(group) / rows + group; };
    const Variable found(code.index(0));
    code.builder().loop(0, halvings_, 1, [&](Value round) {
      // Lavapipe runs one round more with every thread masked, and still makes the loads that they share.
      const Value step = (code.index(1) << (halvings_ - round)) >> 1;
      const Value candidate = minimum(found.get() + step, groups_ - 1);
      found.set(select(first_slot(candidate) <= slot, candidate, found.get()));
    });
    const Value group = found.get();
    const Value row = start_of(group) + (slot - first_slot(group)) * rows;
    const Value stop = start_of(group + 1);
    return {group, row, index % column_tiles * columns, stop, n, k_, row < stop};
  }

  std::unique_ptr<GemmOperand> left(const GemmTile& /*tile*/) const override {
    std::unique_ptr<StridedOperand> all = strided(a_operand, code.index(0), a_strides_[0], a_strides_[1]);
    if (!routine_.gathers) return all;
    return std::make_unique<GatheredOperand>(*all, operand_array(code, rows_operand));
  }

  std::unique_ptr<GemmOperand> right(const GemmTile& tile) const override {
    return strided(b_operand, tile.batch * b_strides_[0], b_strides_[2], b_strides_[1]);
  }

  void finish(const GemmTile& /*tile*/, Value row, Value column, Value sums) const override {
    finish_run(code, code.index(0), row, column, sums);
  }

 private:
  Value start_of(Value group) const {
    return cast(operand_array(code, starts_operand).load(group), code.problem().index_dtype);
  }

  std::unique_ptr<StridedOperand> strided(Operand operand, Value origin, Value outer_stride,
                                          Value k_stride) const {
    const OperandLines lines = routine_.lines_of(code.problem(), operand);
    if (lines.is_contiguous) (lines.layout.along_k ? k_stride : outer_stride) = code.index(1);
    return std::make_unique<StridedOperand>(operand_array(code, operand), lines.layout, origin, outer_stride,
                                            k_stride);
  }

  const RaggedGemm& routine_;
  Value groups_;
  Value halvings_;
  Value k_;
  std::array<Value, 2> a_strides_;
  std::array<Value, 3> b_strides_;
};

// Each list goes from the largest tile down.
constexpr auto narrow_hopper_tilings = std::to_array<HopperGemmTiling>({
    {.rows = 128, .columns = 256, .cluster = 2, .cluster_axis = along_n, .stages = 4, .ragged = 1},
    {.rows = 128, .columns = 128, .stages = 6, .alternating = 1, .ragged = 1},
    {.rows = 64, .columns = 128, .stages = 8, .alternating = 1, .ragged = 1},
    {.rows = 64, .columns = 64, .stages = 12, .alternating = 1, .ragged = 1},
});
constexpr auto wide_hopper_tilings = std::to_array<HopperGemmTiling>({
    {.rows = 128, .columns = 64, .stages = 8, .ragged = 1},
    {.rows = 64, .columns = 64, .stages = 12, .alternating = 1, .ragged = 1},
});

/// For groups of about this many rows.
std::span<const HopperGemmTiling> hopper_tilings(DType dtype, std::int64_t rows, bool pairs) {
  if (!is_narrow_float(dtype)) return std::span(wide_hopper_tilings).subspan(rows >= 128 ? 0 : 1);
  const std::size_t first = rows >= 128 ? 0 : rows >= 32 ? 1 : 2;
  // The last is too narrow for a pair.
  const std::size_t stop = std::min(first + 3, narrow_hopper_tilings.size() - (pairs ? 1 : 0));
  return std::span(narrow_hopper_tilings).subspan(first, stop - first);
}

const ContractionGeometry& geometry_of(const Problem& problem) {
  return routine_of<RaggedGemm>(problem).geometry;
}

/// The host can read the starts, so each group takes the packed product that suits its own size.
class HostVariant final : public Variant {
 public:
  std::string name() const override { return "packed"; }
  void build(const Problem& problem, Backend& backend) override { epilogue_.build(problem, backend); }
  void launch(const Problem& problem, Launcher& launcher) const override {
    const RaggedGemm& routine = routine_of<RaggedGemm>(problem);
    const auto* starts = reinterpret_cast<const std::int32_t*>(problem.bindings[starts_operand].address());
    ContractionGeometry part = routine.geometry;
    part.batches = {1, 1};
    const auto element = [&](Operand operand, std::int64_t index) {
      return problem.bindings[operand].address() + index * size_of(part.dtype);
    };
    epilogue_.run(problem, launcher, [&](const HostOutput& whole) {
      for (std::int64_t group = 0; group < routine.groups(); ++group) {
        const std::int64_t first = starts[group];
        part.m = starts[group + 1] - first;
        if (part.m == 0) continue;
        const auto move_down = [&](HostTile tile) {
          tile.row += first;
          whole.consume(tile);
        };
        host_gemm(part, element(a_operand, first * part.a_strides[2]),
                  element(b_operand, group * part.b_strides[1]),
                  {move_down, whole.direct != nullptr ? whole.direct + first * part.n : nullptr}, 0);
      }
    });
  }

 private:
  HostEpilogue epilogue_;
};

std::unique_ptr<GemmCode> RaggedGemm::trace(FusedCode& code) const {
  return std::make_unique<RaggedCode>(code);
}

Variants RaggedGemm::variants(const Problem& problem, const Capabilities& capabilities) const {
  Variants variants;
  if (is_pair(problem)) {
    variants.push_back(reference(capabilities));
  } else if (capabilities.native == runtime::NativeTarget::host &&
             accumulator_of(geometry.dtype) == float32 && !gathers) {
    variants.push_back(std::make_unique<HostVariant>());
  } else {
    variants = GemmRoutine::variants(problem, capabilities);
  }
  if (!suits_hopper(problem, capabilities) || geometry.a_strides[3] != 1) return variants;
  std::vector<HopperGemmTiling> tilings;
  for (HopperGemmTiling tiling : hopper_tilings(geometry.dtype, sizes(problem).m, is_pair(problem))) {
    if (gathers) {
      tiling.gathers = 1;
      tiling.cluster = 1;
    }
    tilings.push_back(tiling);
  }
  return hopper_variants(problem, geometry_of, tilings, std::move(variants));
}

}  // namespace

std::shared_ptr<const Routine> ragged_gemm(const ContractionGeometry& geometry, bool gathers) {
  return std::make_shared<RaggedGemm>(geometry, gathers);
}

bool can_gather_rows(DType dtype, std::int64_t k, const Capabilities& capabilities) {
  const std::int64_t row_bytes = k * size_of(dtype);
  return capabilities.native == runtime::NativeTarget::hopper && is_narrow_float(dtype) &&
         row_bytes % piece_bytes == 0 && row_bytes <= std::numeric_limits<std::int32_t>::max();
}

}  // namespace raddle::kernels
