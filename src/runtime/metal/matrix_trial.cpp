#include "runtime/metal/matrix_trial.h"

#include <array>
#include <cstring>
#include <optional>

#include "codegen/msl_dialect.h"
#include "core/fail.h"
#include "ir/passes.h"
#include "lang/gpu.h"
#include "runtime/metal/buffer.h"
#include "runtime/metal/stream.h"
#include "runtime/stored_entries.h"

namespace raddle::runtime::metal {
namespace {

using ir::Role;
using ir::tile_size;
using ir::Value;

constexpr int tile_elements = tile_size * tile_size;
/// The tiles that the kernel writes.
enum Result : std::uint8_t { product, transposed_product, places, row_sums, as_left, result_count };

/// Multiplies a tile whose elements are their own places by the identity, in every way that fragments allow.
ir::Kernel trace_trial(DType dtype) {
  ir::Builder builder("matrix_trial", simd_width);
  const ir::Array out = builder.global(0, float32);
  const ir::Array factors = builder.shared(dtype, 2 * tile_elements);
  const ir::Array results = builder.shared(float32, result_count * tile_elements);
  const Value thread = builder.thread_id();
  builder.loop(thread, tile_elements, simd_width, [&](Value at) {
    factors.store(at, cast(cast(at, float32), dtype));
    factors.store(at + tile_elements, cast(cast(at % (tile_size + 1) == 0, float32), dtype));
  });
  lang::barrier(builder);

  const lang::Fragments fragments(builder, simd_width);
  const auto tile = [&](int index) { return builder.constant(index * tile_elements, int32); };
  const auto keep = [&](Result which, Value value) {
    fragments.store(results, tile(which), tile_size, value);
  };
  const Value identity = fragments.load(Role::right, factors, tile(1), tile_size, false);
  const auto widen = [&](Value left) { return fragments.multiply_add(left, identity, fragments.filled(0)); };
  const Value numbers = widen(fragments.load(Role::left, factors, tile(0), tile_size, false));
  keep(product, numbers);
  keep(transposed_product, widen(fragments.load(Role::left, factors, tile(0), tile_size, true)));
  keep(places, cast(fragments.rows() * tile_size + fragments.columns(), float32));
  keep(row_sums, fragments.reduce_rows(ir::Op::add, numbers));
  keep(as_left, widen(fragments.as_left(numbers, dtype)));
  lang::barrier(builder);
  builder.loop(thread, result_count * tile_elements, simd_width,
               [&](Value at) { out.store(at, results.load(at)); });
  return ir::finalize(builder.take());
}

/// Nothing if the device could not be asked.
std::optional<MatrixSupport> run_trial(Gpu& gpu, const ir::Kernel& kernel) {
  const Pool pool;
  std::array<std::array<float, tile_elements>, result_count> tiles = {};
  const std::unique_ptr<Buffer> buffer = Buffer::create(gpu.device(), sizeof tiles);
  if (!buffer) return std::nullopt;
  const Binding binding = {buffer.get(), 0, sizeof tiles};
  try {
    const Pipeline pipeline(gpu.compiler(), kernel);
    const std::unique_ptr<CommandStream> stream = create_stream(gpu);
    stream->launch(pipeline, {.bindings = {&binding, 1}});
    stream->synchronize();
  } catch (const DeviceError&) {
    return std::nullopt;
  }
  std::memcpy(&tiles, buffer->host, sizeof tiles);
  const auto holds = [&](Result which, int row_step, int column_step, int first) {
    for (int at = 0; at < tile_elements; ++at) {
      const int wanted = first + at / tile_size * row_step + at % tile_size * column_step;
      if (tiles[which][at] != static_cast<float>(wanted)) return false;
    }
    return true;
  };
  const bool products = holds(product, tile_size, 1, 0) && holds(transposed_product, 1, tile_size, 0);
  return MatrixSupport{products, products && holds(places, tile_size, 1, 0) &&
                                     holds(as_left, tile_size, 1, 0) &&
                                     holds(row_sums, tile_elements, 0, tile_size * (tile_size - 1) / 2)};
}

}  // namespace

MatrixSupport try_matrices(Gpu& gpu, DType dtype) {
  const ir::Kernel kernel = trace_trial(dtype);
  const EntrySlot slot(EntryKind::probe, {gpu.compiler().toolchain()}, codegen::emit_msl(kernel));
  if (const std::optional<std::string> stored = slot.find())
    return {.products = *stored != "none", .rows = *stored == "rows"};
  const std::optional<MatrixSupport> found = run_trial(gpu, kernel);
  if (!found) return {};
  slot.keep(found->rows ? "rows" : found->products ? "products" : "none");
  return *found;
}

}  // namespace raddle::runtime::metal
