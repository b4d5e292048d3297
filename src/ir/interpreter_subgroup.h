#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ir/interpreter.h"
#include "ir/interpreter_races.h"

namespace raddle::ir {

/// The interpreter's threads that move in lockstep. A register holds the lanes of one thread after another,
/// so a matrix fragment's register is its tile in row-major order.
class Subgroup {
 public:
  static constexpr int most_threads = 128;

  /// `arrays` has an entry for each of the kernel's memories; those of local ones are ignored.
  Subgroup(const Interpreter& program, int first_thread, std::span<const Interpreter::Buffer> arrays,
           std::span<const std::uint64_t> scalars, RaceDetector& races);

  void start(std::int64_t group);
  /// Stops after the next barrier, or at the end.
  void run_to_barrier();
  bool finished() const { return finished_; }
  /// Throws unless both stopped at the same place.
  void require_meets(const Subgroup& other) const;

 private:
  /// A bit for each thread.
  using ThreadSet = __uint128_t;
  static constexpr int copy_bytes = 16;

  struct Branch {
    ThreadSet before;  ///< The threads that were active at its start.
    ThreadSet taken;
  };

  struct PendingCopy {
    int thread;
    std::int64_t batch;
    std::byte* destination;
    std::array<std::byte, copy_bytes> bytes;
  };

  const Instruction& current() const { return kernel_.body[position_]; }
  Type operand_type(int slot) const { return kernel_.body[current().operands[slot]].type; }
  std::span<std::uint64_t> value(ValueId id);
  std::span<std::uint64_t> result() { return value(position_); }
  /// Null if the instruction has no such operand.
  const std::uint64_t* operand(int slot);
  /// An element of an int32 or int64 operand.
  std::int64_t index(int slot, int element);
  ThreadSet threads_where(const std::uint64_t* condition) const;

  template <typename Visit>
  void for_active_threads(Visit visit) const {
    for (int first = 0; first < threads_; first += 64) {
      for (auto rest = static_cast<std::uint64_t>(active_ >> first); rest != 0; rest &= rest - 1)
        visit(first + std::countr_zero(rest));
    }
  }

  [[noreturn]] void fault(std::string_view what) const;
  void require_all_threads() const;

  void step();
  void compute();
  void check_divisors();
  void check_indices();
  void fill_source();
  void move_lanes();
  void fold_runs(std::span<std::uint64_t> folded, int length);
  void branch();
  void test_loop(ValueId loop);
  void advance_loop(ValueId loop);

  std::byte* locate(int memory, int thread, std::int64_t element, int count, int alignment);
  void look_for_races(int thread, std::int64_t element, int count);
  void access_elements();
  void fold_into_memory();
  void access_tile();
  void start_copies();
  void land_copies();
  void multiply_tiles();

  const Interpreter& program_;
  const Kernel& kernel_;
  std::span<const Interpreter::Buffer> arrays_;
  std::span<const std::uint64_t> scalars_;
  RaceDetector& races_;
  int first_thread_;
  int threads_;
  ThreadSet all_;

  std::int64_t group_ = 0;
  ValueId position_ = no_value;
  bool finished_ = false;
  ThreadSet active_ = 0;
  std::vector<Branch> branches_;
  std::vector<std::uint64_t> registers_;
  std::vector<std::vector<std::byte>> local_arrays_;
  std::vector<PendingCopy> copies_;
  std::vector<std::int64_t> committed_batches_;  ///< For each thread.
};

}  // namespace raddle::ir
