#include "runtime/vulkan/probes.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/format.h"
#include "core/numbers.h"
#include "ir/builder.h"
#include "ir/passes.h"
#include "raddle/error.h"
#include "runtime/stored_entries.h"

namespace raddle::runtime::vulkan {
namespace {

using ir::Op;
using ir::Role;
using ir::tile_size;
using ir::Value;

constexpr int tile_elements = tile_size * tile_size;

/// What one workgroup makes of `values`, its only binding. Empty if the driver refuses the kernel.
std::vector<float> run(Session& session, const ir::Kernel& traced, std::vector<float> values) {
  const Card& card = session.context.card;
  const ir::Kernel kernel = ir::finalize(traced);
  const std::vector<std::uint32_t> words = codegen::emit_spirv(kernel, card.target).words;
  const auto bytes = static_cast<std::int64_t>(values.size() * sizeof(float));
  const EntrySlot slot(EntryKind::probe, {card.toolchain},
                       to_hex(digest_of(words.data(), std::span(words).size_bytes())) +
                           to_hex(digest_of(values.data(), bytes)));
  if (const std::optional<std::string> stored = slot.find(); stored && std::ssize(*stored) == bytes) {
    std::memcpy(values.data(), stored->data(), bytes);
    return values;
  }
  std::unique_ptr<Pipeline> pipeline;
  try {
    pipeline = build_pipeline(session.context, session.layout, kernel, card.target);
  } catch (const DeviceError&) {
    return {};
  }
  Region* memory = session.heap.allocate_mapped(bytes);
  std::memcpy(memory->host, values.data(), bytes);
  session.create_stream()->launch(*pipeline, {.bindings = std::array{Binding{memory, 0, bytes}}});
  session.queue.finish();
  std::memcpy(values.data(), memory->host, bytes);
  slot.keep({reinterpret_cast<const char*>(values.data()), static_cast<std::size_t>(bytes)});
  return values;
}

bool converts_exactly(Session& session, DType dtype) {
  // Ties, near ties, overflow and subnormal numbers, for both dtypes.
  std::vector<float> values = {0x1.002p0F,    0x1.006p0F,
                               0x1.002002p0F, 0x1.01p0F,
                               0x1.03p0F,     0x1.010002p0F,
                               65519,         65520,
                               0x1.ffp127F,   0x1p-25F,
                               0x1.8p-24F,    0x1.4p-20F,
                               0x1.4p-130F,   0,
                               INFINITY,      std::bit_cast<float>(0x7f800001)};
  for (std::size_t i = 0, count = values.size(); i < count; ++i) values.push_back(-values[i]);
  ir::Builder builder("probe_conversions", static_cast<int>(values.size() / 2));
  const ir::Array array = builder.global(0, float32);
  const Value at = builder.thread_id() * 2;
  array.store(at, cast(cast(array.load(at, 2), dtype), float32));
  const std::vector<float> rounded = run(session, builder.take(), values);
  return std::equal(
      values.begin(), values.end(), rounded.begin(), rounded.end(), [&](float given, float result) {
        if (std::isnan(given)) return std::isnan(result);
        const auto wanted = static_cast<float>(from_bits(to_bits(given, dtype), dtype).as<double>());
        return std::bit_cast<std::uint32_t>(wanted) == std::bit_cast<std::uint32_t>(result);
      });
}

/// Multiplies a tile of its elements' numbers by the identity. The result has three parts: the product as it
/// is stored, and then each thread's lanes of the product and of the left factor.
std::vector<float> multiply_numbers(Session& session, DType dtype) {
  const int threads = session.context.card.target.subgroup_size;
  const auto lanes = static_cast<std::uint16_t>(tile_elements / threads);
  ir::Builder builder("probe_matrices", threads);
  const ir::Array results = builder.global(0, float32);
  const ir::Array factors = builder.shared(dtype, 2 * tile_elements);
  const ir::Array stored = builder.shared(float32, tile_elements);
  const Value thread = builder.thread_id();
  const auto number = [&](int value) { return builder.constant(value, int32); };

  builder.loop(thread, tile_elements, threads, [&](Value at) {
    factors.store(at, cast(cast(at, float32), dtype));
    factors.store(at + tile_elements, cast(cast(at % (tile_size + 1) == 0, float32), dtype));
  });
  builder.append(Op::barrier, {});
  const Value left = builder.append(Op::matrix_load, {dtype, lanes, Role::left},
                                    {number(0), number(tile_size)}, 0, factors.memory());
  const Value right = builder.append(Op::matrix_load, {dtype, lanes, Role::right},
                                     {number(tile_elements), number(tile_size)}, 1, factors.memory());
  const Value zeros = builder.constant(0, {float32, lanes, Role::accumulator});
  const Value product = builder.append(Op::matrix_multiply, zeros.type(), {left, right, zeros});
  builder.append(Op::matrix_store, {}, {number(0), number(tile_size), product}, 0, stored.memory());
  builder.append(Op::barrier, {});
  builder.loop(thread, tile_elements, threads, [&](Value at) { results.store(at, stored.load(at)); });
  for (int lane = 0; lane < lanes; ++lane) {
    results.store(thread * lanes + (tile_elements + lane), extract(product, lane));
    results.store(thread * lanes + (2 * tile_elements + lane), cast(extract(left, lane), float32));
  }
  return run(session, builder.take(), std::vector<float>(3 * tile_elements, -1));
}

bool has_right_product(const std::vector<float>& results) {
  for (int i = 0; i < tile_elements; ++i) {
    if (results.empty() || results[i] != static_cast<float>(i)) return false;
  }
  return true;
}

/// Nothing if the elements are not dealt out by the rule of `FragmentLayout`.
std::optional<codegen::FragmentLayout> layout_from(const std::vector<float>& results, int threads) {
  if (!std::all_of(results.begin(), results.end(),
                   [](float number) { return number >= 0 && number < tile_elements; }))
    return {};
  const int lanes = tile_elements / threads;
  const auto held = [&](int part, int thread, int lane) {
    return static_cast<int>(results[part * tile_elements + thread * lanes + lane]);
  };
  codegen::FragmentLayout layout;
  for (int lane = 0; lane < lanes; ++lane) layout.lane_terms.push_back(held(1, 0, lane));
  for (int bit = 1; bit < threads; bit *= 2) {
    layout.thread_terms.push_back(held(1, bit, 0) ^ held(1, 0, 0));
    if (layout.thread_terms.back() < tile_size) layout.row_threads.push_back(bit);
  }
  const auto first_lane = [&](FunctionRef<bool(int)> matches) {
    return static_cast<int>(std::find_if(layout.lane_terms.begin(), layout.lane_terms.end(), matches) -
                            layout.lane_terms.begin());
  };
  for (int lane = 0; lane < lanes; ++lane) {
    layout.row_lanes.push_back(
        first_lane([&](int term) { return term / tile_size == held(1, 0, lane) / tile_size; }));
    layout.left_lanes.push_back(first_lane([&](int term) { return term == held(2, 0, lane); }));
    const auto lanes_in_row =
        std::count_if(layout.lane_terms.begin(), layout.lane_terms.end(),
                      [&](int term) { return term / tile_size == held(1, 0, lane) / tile_size; });
    if (layout.left_lanes.back() == lanes || lanes_in_row << layout.row_threads.size() != tile_size)
      return {};
  }

  std::bitset<tile_elements> seen;
  for (int thread = 0; thread < threads; ++thread) {
    int common = 0;
    for (std::size_t bit = 0; bit < layout.thread_terms.size(); ++bit)
      common ^= (thread >> bit & 1) * layout.thread_terms[bit];
    for (int lane = 0; lane < lanes; ++lane) {
      if (held(1, thread, lane) != (common ^ layout.lane_terms[lane]) ||
          held(2, thread, lane) != held(1, thread, layout.left_lanes[lane]))
        return {};
      seen.set(held(1, thread, lane));
    }
  }
  return seen.all() ? std::optional(layout) : std::nullopt;
}

}  // namespace

void probe_device(Session& session, Card& card) {
  codegen::SpirvTarget& target = card.target;
  Capabilities& capabilities = card.capabilities;
  if (target.converts_float16) target.converts_float16 = converts_exactly(session, float16);
  if (target.rounds_to_bfloat16) target.rounds_to_bfloat16 = converts_exactly(session, bfloat16);
  if (!capabilities.matrix_fragments) return;

  const std::vector<float> results = multiply_numbers(session, float16);
  capabilities.matrix_fragments = has_right_product(results);
  if (capabilities.matrix_fragments) target.fragment_layout = layout_from(results, target.subgroup_size);
  capabilities.matrix_rows = target.fragment_layout.has_value();
  capabilities.matrix_bfloat16 = capabilities.matrix_bfloat16 && capabilities.matrix_fragments &&
                                 multiply_numbers(session, bfloat16) == results;
}

}  // namespace raddle::runtime::vulkan
