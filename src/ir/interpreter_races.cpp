#include "ir/interpreter_races.h"

namespace raddle::ir {

RaceDetector::RaceDetector(const Kernel& kernel) {
  for (const Memory& memory : kernel.memories) cells_.emplace_back(memory.checks_races ? memory.elements : 0);
}

std::optional<RaceDetector::Touch> RaceDetector::note(int memory, std::int64_t element, Use use, int thread,
                                                      ValueId place) {
  Cell& cell = cells_[memory][element];
  for (const std::array<Touch, 2>& touches : cell) {
    for (const Touch& earlier : touches) {
      const bool conflicts = earlier.use != use || use == Use::write;
      if (earlier.interval == interval_ && earlier.thread != thread && conflicts) return earlier;
    }
  }
  std::array<Touch, 2>& own = cell[static_cast<int>(use)];
  own[own[0].interval == interval_ && own[0].thread != thread ? 1 : 0] = {interval_, thread, place, use};
  return std::nullopt;
}

}  // namespace raddle::ir
