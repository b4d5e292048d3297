// The interpreter's loads, stores, asynchronous copies and tiles.

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"
#include "core/format.h"
#include "core/numbers.h"
#include "ir/evaluate.h"
#include "ir/interpreter_subgroup.h"

namespace raddle::ir {
namespace {

static_assert(std::endian::native == std::endian::little, "A lane's first bytes must be its low bits.");

constexpr int widest_alignment = 16;
using Tile = std::array<float, tile_size * tile_size>;

template <typename Bits>
void move_as(bool is_load, std::byte* memory, std::uint64_t* lanes, int count) {
  for (int i = 0; i < count; ++i, memory += sizeof(Bits)) {
    if (is_load) {
      lanes[i] = 0;
      std::memcpy(lanes + i, memory, sizeof(Bits));
    } else {
      std::memcpy(memory, lanes + i, sizeof(Bits));
    }
  }
}

void move_elements(bool is_load, DType dtype, std::byte* memory, std::uint64_t* lanes, int count) {
  switch (size_of(dtype)) {
    case 1: move_as<std::uint8_t>(is_load, memory, lanes, count); break;
    case 2: move_as<std::uint16_t>(is_load, memory, lanes, count); break;
    case 4: move_as<std::uint32_t>(is_load, memory, lanes, count); break;
    default: move_as<std::uint64_t>(is_load, memory, lanes, count);
  }
  if (is_load && dtype == bool_)
    std::replace_if(
        lanes, lanes + count, [](auto bits) { return bits != 0; }, 1);
}

Tile decode_tile(const std::uint64_t* lanes, DType dtype) {
  Tile tile;
  std::transform(lanes, lanes + tile.size(), tile.begin(),
                 [&](std::uint64_t bits) { return from_bits(bits, dtype).as<float>(); });
  return tile;
}

}  // namespace

/// The address of `count` elements, after checking their bounds and, on a GPU, their alignment.
std::byte* Subgroup::locate(int memory, int thread, std::int64_t element, int count, int alignment) {
  const Memory& declared = kernel_.memories[memory];
  const std::int64_t size = size_of(declared.dtype);
  Interpreter::Buffer array = arrays_[memory];
  if (declared.space == Space::local) {
    array.size = declared.elements * size;
    array.memory = local_arrays_[memory].data() + thread * array.size;
  }
  const std::optional<std::int64_t> start = checked_multiply(element, size);
  if (!start || *start < -array.offset || *start > array.size - array.offset - count * size) {
    if (current().origin >= 0 && declared.space != Space::global) {
      fault(text("thread {} is out of bounds: index {} of a {} array, whose size is {}",
                 first_thread_ + thread, element < 0 ? element : std::max(element, declared.elements),
                 declared.space == Space::shared ? "shared" : "local", declared.elements));
    }
    fault(text("thread {} is out of bounds with {} elements at index {} of @{}, which spans [{}, {})",
               first_thread_ + thread, count, element, memory, -array.offset / size,
               (array.size - array.offset) / size));
  }
  std::byte* address = array.memory + array.offset + *start;
  // A GPU keeps local arrays in registers.
  const bool is_gpu = program_.subgroup_size_ > 1 || kernel_.threads > 1;
  const bool needs_alignment = is_gpu && declared.space != Space::local;
  if (needs_alignment && (reinterpret_cast<std::uintptr_t>(address) & (alignment - 1)) != 0) {
    fault(text("thread {} is misaligned at index {} of @{}, which needs a multiple of {} bytes",
               first_thread_ + thread, element, memory, alignment));
  }
  if (declared.checks_races) look_for_races(thread, element, count);
  return address;
}

/// A tile's access counts as that of the subgroup's first thread.
void Subgroup::look_for_races(int thread, std::int64_t element, int count) {
  using Use = RaceDetector::Use;
  constexpr std::array<std::string_view, 3> verbs = {"reads", "writes", "updates"};
  const Op op = current().op;
  const Use use = op == Op::atomic                          ? Use::atomic
                  : op == Op::load || op == Op::matrix_load ? Use::read
                                                            : Use::write;
  for (std::int64_t at = element; at < element + count; ++at) {
    const auto other = races_.note(current().memory, at, use, first_thread_ + thread, position_);
    if (!other) continue;
    const int origin = kernel_.body[other->place].origin;
    fault(
        text("a race in shared memory: thread {} {} element {}, which thread {} {} at {}, with no barrier "
             "between them",
             first_thread_ + thread, verbs[static_cast<int>(use)], at, other->thread,
             verbs[static_cast<int>(other->use)], origin >= 0 ? kernel_.origins[origin] : "another place"));
  }
}

void Subgroup::access_elements() {
  const Instruction& access = current();
  const bool is_load = access.op == Op::load;
  const ValueId data = is_load ? position_ : access.operands[1];
  const Type type = kernel_.body[data].type;
  const int size = size_of(type.dtype);
  const int count_slot = info(access.op).operands;
  const bool is_indexed = operand_type(0).lanes > 1;
  for_active_threads([&](int thread) {
    const std::int64_t given =
        access.operands[count_slot] == no_value ? type.lanes : index(count_slot, thread);
    if (given < 0 || given > type.lanes) fault(text("the count {} is not from 0 to {}", given, type.lanes));
    const int count = static_cast<int>(given);
    std::uint64_t* lanes = value(data).data() + thread * type.lanes;
    if (is_indexed) {
      for (int lane = 0; lane < count; ++lane) {
        std::byte* address = locate(access.memory, thread, index(0, thread * type.lanes + lane), 1, size);
        move_elements(is_load, type.dtype, address, lanes + lane, 1);
      }
    } else if (count > 0) {
      const int alignment = std::min(size * type.lanes, widest_alignment);
      std::byte* address = locate(access.memory, thread, index(0, thread), count, alignment);
      move_elements(is_load, type.dtype, address, lanes, count);
    }
    if (is_load) std::fill(lanes + count, lanes + type.lanes, 0);
  });
}

void Subgroup::fold_into_memory() {
  const Instruction& access = current();
  const DType dtype = operand_type(1).dtype;
  for_active_threads([&](int thread) {
    std::byte* address = locate(access.memory, thread, index(0, thread), 1, size_of(dtype));
    std::uint64_t total = 0;
    move_elements(true, dtype, address, &total, 1);
    evaluate(static_cast<Op>(access.immediate), dtype, {&total, 1}, &total, operand(1) + thread);
    move_elements(false, dtype, address, &total, 1);
  });
}

void Subgroup::access_tile() {
  const Instruction& access = current();
  const std::int64_t first = index(0, 0);
  const std::int64_t stride = index(1, 0);
  for (int thread = 1; thread < threads_; ++thread) {
    if (index(0, thread) != first || index(1, thread) != stride) fault("the tile's place is not uniform");
  }
  const bool is_load = access.op == Op::matrix_load;
  const DType dtype = kernel_.memories[access.memory].dtype;
  std::uint64_t* tile = value(is_load ? position_ : access.operands[2]).data();
  for (int row = 0; row < tile_size; ++row) {
    std::byte* address = locate(access.memory, 0, first + row * stride, tile_size, widest_alignment);
    move_elements(is_load, dtype, address, tile + row * tile_size, tile_size);
  }
  for (int row = 0; access.immediate != 0 && row < tile_size; ++row) {
    for (int column = 0; column < row; ++column) {
      std::swap(tile[row * tile_size + column], tile[column * tile_size + row]);
    }
  }
}

void Subgroup::multiply_tiles() {
  const Tile left = decode_tile(value(current().operands[0]).data(), operand_type(0).dtype);
  const Tile right = decode_tile(value(current().operands[1]).data(), operand_type(1).dtype);
  Tile sums = decode_tile(value(current().operands[2]).data(), float32);
  for (int row = 0; row < tile_size; ++row) {
    for (int inner = 0; inner < tile_size; ++inner) {
      for (int column = 0; column < tile_size; ++column) {
        sums[row * tile_size + column] += left[row * tile_size + inner] * right[inner * tile_size + column];
      }
    }
  }
  std::transform(sums.begin(), sums.end(), result().begin(),
                 [](float sum) { return std::bit_cast<std::uint32_t>(sum); });
}

/// The destination holds poison until the copy is waited for, so a read that comes too early shows.
void Subgroup::start_copies() {
  const Instruction& copy = current();
  const int count = copy_bytes / size_of(kernel_.memories[copy.memory].dtype);
  for_active_threads([&](int thread) {
    std::byte* destination = locate(copy.memory, thread, index(0, thread), count, copy_bytes);
    PendingCopy pending{thread, committed_batches_[thread], destination, {}};
    if (value(copy.operands[2])[thread] != 0) {
      const auto source = static_cast<int>(copy.immediate);
      std::copy_n(locate(source, thread, index(1, thread), count, copy_bytes), copy_bytes,
                  pending.bytes.begin());
    }
    std::fill_n(destination, copy_bytes, std::byte{poison_byte});
    copies_.push_back(pending);
  });
}

void Subgroup::land_copies() {
  const auto spared = static_cast<std::int64_t>(current().immediate);
  const auto is_due = [&](const PendingCopy& copy) {
    return ((active_ >> copy.thread) & 1) != 0 && copy.batch < committed_batches_[copy.thread] - spared;
  };
  for (const PendingCopy& copy : copies_) {
    if (is_due(copy)) std::copy(copy.bytes.begin(), copy.bytes.end(), copy.destination);
  }
  std::erase_if(copies_, is_due);
}

}  // namespace raddle::ir
