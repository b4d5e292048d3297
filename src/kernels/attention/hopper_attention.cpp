#include "kernels/attention/hopper_attention.h"

#include <algorithm>
#include <numbers>
#include <numeric>
#include <string_view>

#include "core/counters.h"
#include "core/format.h"
#include "core/numbers.h"
#include "kernels/attention/attention_kernels.h"

namespace raddle::kernels {
namespace {

constexpr std::string_view ptx_source =
#include "kernels/hopper/ptx.cu.inc"
    ;
constexpr std::string_view pipeline_source =
#include "kernels/hopper/pipeline.cu.inc"
    ;
constexpr std::string_view loads_source =
#include "kernels/attention/hopper_attention_loads.cu.inc"
    ;
constexpr std::string_view attention_source =
#include "kernels/attention/hopper_attention.cu.inc"
    ;

constexpr int element_bytes = 2;
constexpr int line_elements = 64;
constexpr int swizzle_lines = 8;
constexpr int widest_head = 256;
constexpr int stages = 2;
constexpr int warpgroup_threads = 128;
constexpr int consumer_rows = 64;

/// The kernel's first parameter, as in hopper_attention_loads.cu.
struct Parameter {
  std::array<runtime::TensorMap, 3> maps;
  std::array<std::array<std::int32_t, 2>, 3> steps;
  std::int32_t tiles;
  std::int32_t head_tiles;
  std::int32_t mixed_heads;
  float scale;
};

/// Wide heads leave less room for scores and for keys.
bool is_wide(const AttentionGeometry& at) { return std::max(at.key_size, at.value_size) > 128; }
/// So does a user's function that checks its indices.
int step_keys_of(const Problem& problem) {
  const AttentionGeometry& at = attention_of(problem);
  return is_wide(at) || at.block_keys % 128 != 0 || program_of(problem).checks_indices() ? 64 : 128;
}
int box_keys_of(const Problem& problem) {
  return static_cast<int>(std::gcd<std::int64_t>(step_keys_of(problem), attention_of(problem).page_size));
}

/// q, k or v in the copy engine's order: size, position, head, and batch or page.
struct Operand {
  Operand(const AttentionGeometry& at, int index) {
    const std::array<std::int64_t, 3>& own = index == 0   ? at.q_strides
                                             : index == 1 ? at.k_strides
                                                          : at.v_strides;
    const bool is_paged = at.page_size > 0;
    extents = {index == 2 ? at.value_size : at.key_size, is_paged ? at.page_size : at.keys, at.key_heads,
               is_paged ? at.pages : at.batch};
    if (index == 0) extents = {at.key_size, at.queries, at.heads, at.batch};
    for (const int axis : {1, 2, 3}) {
      strides[axis - 1] = own[3 - axis] * element_bytes;
      if (axis > 1 && strides[axis - 1] == 0) extents[axis] = 1;
      if (extents[axis] == 1) strides[axis - 1] = piece_bytes;
    }
  }

  bool is_readable_at(const runtime::Binding& base) const {
    const auto fits = [](std::int64_t stride) { return stride > 0 && stride < std::int64_t{1} << 40; };
    return reinterpret_cast<std::uintptr_t>(base.address()) % piece_bytes == 0 &&
           std::all_of(strides.begin(), strides.end(), fits);
  }

  std::array<std::int64_t, 4> extents;
  std::array<std::int64_t, 3> strides = {};  ///< In bytes.
};

/// The geometry that counts tiles of one head's queries.
AttentionGeometry with_heads_apart(AttentionGeometry geometry) {
  geometry.key_heads = geometry.heads;
  return geometry;
}

/// Whether all tiles see about as many keys.
bool is_even(const AttentionGeometry& at) { return !at.after || at.before; }

/// Of all `heads`, how many run their uneven tiles together: those whose keys and values stay in L2.
std::int32_t mixed_heads_of(const AttentionGeometry& at, std::int64_t heads) {
  constexpr std::int64_t cached_bytes = 16 << 20;
  if (is_even(at)) return 1;
  const std::int64_t head_bytes = at.keys * (at.key_size + at.value_size) * element_bytes;
  const std::int64_t most = std::max<std::int64_t>(cached_bytes / std::max<std::int64_t>(head_bytes, 1), 1) *
                            (at.heads / at.key_heads);
  return static_cast<std::int32_t>(ceil_div(heads, ceil_div(heads, most)));
}

/// With narrow heads the softmax outlasts the products, and a third consumer fills the gaps. Each then has
/// too few registers for more than plain scores.
bool suits_three_consumers(const Problem& problem) {
  const AttentionGeometry& at = attention_of(problem);
  return std::max(at.key_size, at.value_size) <= line_elements && program_of(problem).empty() &&
         at.mask == MaskKind::none && !at.is_sparse() &&
         power_of_two_above(at.segment_queries()) > 4 * consumer_rows;
}

class HopperAttention final : public Variant {
 public:
  /// A persistent workgroup loads its next tile while it finishes one, but uneven tiles may leave others
  /// idle.
  HopperAttention(int consumers, bool is_persistent) : consumers_(consumers), is_persistent_(is_persistent) {}

  std::string name() const override {
    return text("hopper {}{}", tile_rows(), is_persistent_ ? " persistent" : "");
  }

  void build(const Problem& problem, runtime::Backend& backend) override {
    const AttentionGeometry& at = attention_of(problem);
    const int chunk_columns = is_wide(at) ? 32 : 64;
    // The padding moves each row to other banks.
    const int staging_stride = chunk_columns + 8;
    std::string source = text("#define RD_OPERAND_TYPE \"{}\"\n#define RD_ROUND_PAIR rd_to_{}_pair\n",
                              at.dtype == bfloat16 ? "bf16" : "f16", at.dtype);
    const auto define = [&](std::string_view name, std::int64_t value) {
      source += text("constexpr int {} = {};\n", name, value);
    };
#define RADDLE_DEFINE_JOB(name) define(#name, name);
    RADDLE_HOPPER_ATTENTION_JOBS(RADDLE_DEFINE_JOB)
#undef RADDLE_DEFINE_JOB
    define("answers_binding", std::ssize(problem.bindings));
    define("consumers", consumers_);
    define("key_size", at.key_size);
    define("value_size", at.value_size);
    define("step_keys", step_keys_of(problem));
    define("box_keys", box_keys_of(problem));
    define("page_size", at.page_size);
    define("stages", stages);
    define("lanes", problem.lanes);
    define("chunk_columns", chunk_columns);
    define("staging_stride", staging_stride);
    define("changes_scores",
           !can_scale_late(problem) || at.mask != MaskKind::none || !program_of(problem).empty());
    define("has_first_keys", at.before.has_value());
    define("has_lengths", at.operands.sequences >= 0);
    define("scales_late", can_scale_late(problem));
    define("has_lists", at.is_sparse());
    define("checks_indices", program_of(problem).checks_indices());
    source.append(ptx_source).append(pipeline_source).append(loads_source).append(attention_source);

    constexpr int barrier_bytes = 16 * (2 * stages + 1);
    const std::int64_t key_columns = round_up(at.key_size, line_elements);
    const std::int64_t elements =
        tile_rows() * key_columns +
        (key_columns + round_up(at.value_size, line_elements)) * stages * step_keys_of(problem);
    const int staging_bytes = tile_rows() * staging_stride * size_of(float32);
    kernel_ = &compile(
        backend, runtime::NativeKernel{
                     .entry = "hopper_attention",
                     .source = std::move(source),
                     .function = trace_hopper_attention_jobs(problem, tile_rows(), box_keys_of(problem)),
                     .threads = (1 + consumers_) * warpgroup_threads,
                     .shared_bytes = elements * element_bytes + staging_bytes + barrier_bytes});
  }

  void launch(const Problem& problem, Launcher& launcher) const override {
    const AttentionGeometry& at = attention_of(problem);
    const AttentionGeometry apart = with_heads_apart(at);
    const int rows = tile_rows();
    const std::int64_t tiles = apart.all_tiles(rows);
    Parameter parameter{
        .maps = {},
        .steps = {},
        .tiles = static_cast<std::int32_t>(tiles),
        .head_tiles = static_cast<std::int32_t>(apart.tiles(rows)),
        .mixed_heads = mixed_heads_of(at, tiles / apart.tiles(rows)),
        .scale = static_cast<float>((can_scale_late(problem) ? at.scale : 1) * std::numbers::log2e)};
    for (int index = 0; index < 3; ++index) {
      const Operand operand(at, index);
      parameter.maps[index] = launcher.backend().encode_tensor_map(
          {.base = problem.bindings[index],
           .dtype = at.dtype,
           .extents = operand.extents,
           .strides = operand.strides,
           .box = {line_elements, index == 0 ? rows : box_keys_of(problem)}});
      parameter.steps[index] = {operand.extents[2] > 1, operand.extents[3] > 1};
    }
    launcher.begin(problem);
    AttentionCode::add_arguments(problem, 1, {}, launcher);
    launcher.add({apart.tiles(rows), apart.segment_tiles(rows), apart.segment_queries()});
    // The kernel puts its own answers in this binding's place.
    launcher.add(problem.bindings[0]);
    const std::int64_t units = launcher.backend().capabilities().compute_units;
    launcher.stream().launch(*kernel_, {.groups = is_persistent_ ? std::min(tiles, units) : tiles,
                                        .bindings = launcher.bindings(),
                                        .scalars = launcher.scalars(),
                                        .native_parameter = std::as_bytes(std::span(&parameter, 1))});
    counters.kernels_launched.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  int tile_rows() const { return consumers_ * consumer_rows; }

  int consumers_;
  bool is_persistent_;
  const runtime::Executable* kernel_ = nullptr;
};

}  // namespace

bool hopper_attention_accepts(const Problem& problem) {
  const AttentionGeometry& at = attention_of(problem);
  // The kernel counts in 32 bits, and fills at least half of each tile.
  constexpr std::int64_t count_limit = 1 << 29;
  const std::int64_t largest_count =
      std::max({at.queries, at.keys, at.pages, at.batch * at.list_strides[0], at.heads * at.list_strides[1],
                at.queries * at.list_strides[2], with_heads_apart(at).all_tiles(2 * consumer_rows)});
  if (!is_narrow_float(at.dtype) || !has_aligned_operands(problem) || problem.lanes < 4 ||
      at.segment_queries() < consumer_rows || largest_count >= count_limit ||
      std::max(at.key_size, at.value_size) > widest_head || at.block_keys % step_keys_of(problem) != 0 ||
      box_keys_of(problem) < 2 * swizzle_lines) {
    return false;
  }
  const auto is_readable = [&](int index) {
    return Operand(at, index).is_readable_at(problem.bindings[index]);
  };
  return is_readable(0) && is_readable(1) && is_readable(2);
}

Variants hopper_attention_variants(const Problem& problem) {
  const AttentionGeometry& at = attention_of(problem);
  Variants variants;
  const auto add = [&](int consumers, bool is_persistent) {
    variants.push_back(std::make_unique<HopperAttention>(consumers, is_persistent));
  };
  if (suits_three_consumers(problem)) {
    add(3, is_even(at));
    add(3, !is_even(at));
    add(2, is_even(at));
  } else {
    add(2, is_even(at));
    add(2, !is_even(at));
  }
  return variants;
}

}  // namespace raddle::kernels
