// The level of threads: shared memory, subgroups and matrix fragments. What a device lacks is imitated.

#include <bit>

#include "core/numbers.h"
#include "kernels/custom/tracer.h"
#include "lang/gpu.h"

namespace raddle::kernel {
namespace {

using detail::Access;
using detail::mistake;
using detail::Tile;
using detail::Tracer;
using ir::Role;
using ir::tile_size;

int threads_of(const Tracer& tracer) { return tracer.builder.kernel().threads; }

/// How far `shuffle_xor` reaches on the device itself.
int real_subgroup_size(const Tracer& tracer) {
  return tracer.target.is_gpu ? tracer.capabilities.subgroup_size : tracer.target.subgroup_size;
}

void require_whole_subgroups(const Tracer& tracer, Where where) {
  if (threads_of(tracer) % tracer.target.subgroup_size == 0) return;
  mistake(where,
          "this needs whole subgroups of {}, but a workgroup has {} threads. See Target::subgroup_size.",
          tracer.target.subgroup_size, threads_of(tracer));
}

Value reduce_teams(Tracer& tracer, int size, Fold fold, const Term& term) {
  ir::Value value = Access::value(term);
  if (value.dtype() == bool_) value = ir::cast(value, int32);
  const int subgroup_size =
      threads_of(tracer) % real_subgroup_size(tracer) == 0 ? real_subgroup_size(tracer) : 1;
  lang::Team team(tracer.builder, subgroup_size, {.size = size, .teams = threads_of(tracer) / size}, int32);
  // An earlier round of a loop may still read the same shared memory.
  if (size > subgroup_size && tracer.blocks > 0) lang::barrier(tracer.builder);
  return Access::wrap(team.reduce(detail::opcode_of(fold), value));
}

bool has_units(const Tracer& tracer, DType dtype) {
  if (!tracer.target.has_matrix_units || !is_narrow_float(dtype)) return false;
  return !tracer.target.is_gpu || kernels::multiplies_fragments(tracer.capabilities, dtype);
}

lang::Fragments fragments_of(const Tracer& tracer) { return {tracer.builder, tracer.target.subgroup_size}; }

/// Without matrix units, the part of a tile that one thread has.
struct Block {
  explicit Block(const Tracer& tracer) {
    const unsigned elements = tile_size * tile_size / tracer.target.subgroup_size;
    rows = 1 << (std::countr_zero(elements) / 2);
    columns = static_cast<int>(elements) / rows;
    const ir::Value lane = tracer.builder.thread_id() % tracer.target.subgroup_size;
    row = lane / (tile_size / columns) * rows;
    column = lane % (tile_size / columns) * columns;
  }

  int rows;
  int columns;
  ir::Value row;
  ir::Value column;
};

ir::Array tile_array(Tracer& tracer, int memory, int stride, Where where) {
  const ir::Memory& declared = tracer.builder.kernel().memories[memory];
  if (declared.space != ir::Space::shared || (!is_narrow_float(declared.dtype) && declared.dtype != float32))
    mistake(where, "a tile lies in a shared array of float16, bfloat16 or float32.");
  if (stride < 0 || stride * size_of(declared.dtype) % kernels::piece_bytes != 0)
    mistake(where, "a tile's stride is a multiple of 16 bytes, not {} elements of {}.", stride,
            declared.dtype);
  require_whole_subgroups(tracer, where);
  return {&tracer.builder, memory};
}

Fragment fragment(Tracer& tracer, int memory, Role role, const Term& index, int stride, bool transposed) {
  const ir::Array array = tile_array(tracer, memory, stride, Access::where(index));
  Tile tile{.tracer = tracer, .dtype = array.dtype(), .role = role, .array = array};
  tile.index = tracer.index(index, int32);
  tile.strides = transposed ? std::array{1, stride} : std::array{stride, 1};
  tile.barriers = tracer.barriers;
  if (has_units(tracer, tile.dtype))
    tile.loaded = fragments_of(tracer).load(role, array, tile.index, stride, transposed);
  return Access::of_tile<Fragment>(tracer.tiles.emplace_back(std::move(tile)));
}

ir::Value element_of(const Tile& tile, ir::Value row, ir::Value column) {
  return detail::widened(tile.array.load(tile.index + row * tile.strides[0] + column * tile.strides[1]));
}

}  // namespace

void Code::for_each_workgroup(const Term& count, int threads,
                              const std::function<void(const Workgroup&)>& body) const {
  const Where where = Access::where(count);
  tracer_.begin_skeleton(where);
  if (threads < 1) mistake(where, "a workgroup cannot have {} threads.", threads);
  tracer_.launch(tracer_.index(count, Access::is_number(count) ? int64 : tracer_.index_dtype), threads,
                 where);
  tracer_.needs_alignment |= threads > 1;
  body(Access::view_of<Workgroup>(tracer_));
  tracer_.is_in_skeleton = false;
}

Value Workgroup::id() const { return Access::wrap(tracer_.builder.group_id(tracer_.index_dtype)); }
Value Workgroup::thread() const {
  return Access::wrap(ir::cast(tracer_.builder.thread_id(), tracer_.index_dtype));
}

Array Workgroup::shared(DType dtype, std::int64_t elements, Where where) const {
  constexpr std::int64_t most_elements = 1 << 24;
  detail::require_real(dtype, where);
  if (elements < 1 || elements > most_elements)
    mistake(where, "a shared array cannot have {} elements.", elements);
  // Atomics are unsigned, and add in the same way.
  const int memory = tracer_.builder.shared(dtype == int32 ? uint32 : dtype, elements).memory();
  tracer_.builder.kernel().memories[memory].checks_races = true;
  return Access::array(tracer_, memory, dtype);
}

void Workgroup::barrier(Where where) const {
  detail::locate(tracer_.builder, where);
  lang::barrier(tracer_.builder);
  ++tracer_.barriers;
}

Value Workgroup::shuffle_xor(const Term& value, int bits) const {
  const Where where = Access::where(value);
  require_whole_subgroups(tracer_, where);
  if (bits < 0 || bits >= tracer_.target.subgroup_size)
    mistake(where, "{} reaches outside a subgroup of {}.", bits, tracer_.target.subgroup_size);
  const ir::Value own = Access::value(value);
  ir::Builder& builder = tracer_.builder;
  if (bits == 0) return Access::wrap(own);
  if (bits < real_subgroup_size(tracer_))
    return Access::wrap(builder.append(ir::Op::shuffle_xor, own.type(), {own}, bits));
  const auto [exchange, is_new] = tracer_.exchanges.try_emplace({own.dtype(), own.lanes()});
  if (is_new) exchange->second = builder.shared(own.dtype(), threads_of(tracer_) * own.lanes());
  lang::barrier(builder);
  exchange->second.store(builder.thread_id() * own.lanes(), own);
  lang::barrier(builder);
  return Access::wrap(exchange->second.load((builder.thread_id() ^ bits) * own.lanes(), own.lanes()));
}

Value Workgroup::reduce_subgroup(Fold fold, const Term& value) const {
  require_whole_subgroups(tracer_, Access::where(value));
  return reduce_teams(tracer_, tracer_.target.subgroup_size, fold, value);
}

Value Workgroup::reduce(Fold fold, const Term& value) const {
  if (!std::has_single_bit(static_cast<unsigned>(threads_of(tracer_))))
    mistake(Access::where(value), "a reduction needs a power of two of threads, not {}.",
            threads_of(tracer_));
  return reduce_teams(tracer_, threads_of(tracer_), fold, value);
}

Accumulator Workgroup::accumulator(DType factors, Where where) const {
  if (!is_narrow_float(factors) && factors != float32)
    mistake(where, "fragments are float16, bfloat16 or float32, not {}.", factors);
  require_whole_subgroups(tracer_, where);
  detail::locate(tracer_.builder, where);
  Tile tile{.tracer = tracer_, .dtype = factors, .role = Role::accumulator};
  if (has_units(tracer_, factors)) {
    tile.sums.emplace_back(fragments_of(tracer_).filled(0));
  } else {
    tile.sums.resize(tile_size * tile_size / tracer_.target.subgroup_size);
    for (ir::Variable& sum : tile.sums) sum = ir::Variable(tracer_.builder.constant(0, float32));
  }
  return Access::of_tile<Accumulator>(tracer_.tiles.emplace_back(std::move(tile)));
}

Fragment Array::left_fragment(const Term& index, int stride, bool transposed) const {
  return fragment(*tracer_, memory_, Role::left, index, stride, transposed);
}

Fragment Array::right_fragment(const Term& index, int stride, bool transposed) const {
  return fragment(*tracer_, memory_, Role::right, index, stride, transposed);
}

void Accumulator::add_product(const Fragment& left, const Fragment& right, Where where) const {
  Tracer& tracer = tile_->tracer;
  const Tile& a = Access::tile(left);
  const Tile& b = Access::tile(right);
  if (a.role != Role::left || b.role != Role::right)
    mistake(where, "a product takes a left fragment, then a right one.");
  if (a.dtype != tile_->dtype || b.dtype != tile_->dtype)
    mistake(where, "an accumulator for {} cannot take fragments of {} and {}.", tile_->dtype, a.dtype,
            b.dtype);
  if (a.barriers != tracer.barriers || b.barriers != tracer.barriers)
    mistake(where, "a fragment is used after a barrier. Take it afterwards.");
  detail::locate(tracer.builder, where);
  const std::vector<ir::Variable>& sums = tile_->sums;
  if (a.loaded) return sums[0].set(fragments_of(tracer).multiply_add(a.loaded, b.loaded, sums[0].get()));

  const Block block(tracer);
  tracer.builder.loop(tracer.builder.constant(0, int32), tile_size, 1, [&](ir::Value k) {
    std::vector<ir::Value> columns(block.columns);
    for (int j = 0; j < block.columns; ++j) columns[j] = element_of(b, k, block.column + j);
    for (int i = 0; i < block.rows; ++i) {
      const ir::Value factor = element_of(a, block.row + i, k);
      for (int j = 0; j < block.columns; ++j) {
        const ir::Variable& sum = sums[i * block.columns + j];
        sum.set(ir::fma(factor, columns[j], sum.get()));
      }
    }
  });
}

void Accumulator::store(const Array& shared, const Term& index, int stride) const {
  Tracer& tracer = tile_->tracer;
  const ir::Array array = tile_array(tracer, Access::memory(shared), stride, Access::where(index));
  if (array.dtype() != float32)
    mistake(Access::where(index), "sums are stored as float32, not {}.", array.dtype());
  const ir::Value first = tracer.index(index, int32);
  if (has_units(tracer, tile_->dtype))
    return fragments_of(tracer).store(array, first, stride, tile_->sums[0].get());
  const Block block(tracer);
  for (int i = 0; i < std::ssize(tile_->sums); ++i) {
    const ir::Value place =
        first + (block.row + i / block.columns) * stride + block.column + i % block.columns;
    array.store(place, tile_->sums[i].get());
  }
}

}  // namespace raddle::kernel
