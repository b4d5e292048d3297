#pragma once

#include <memory>

#include "kernels/routine.h"

namespace raddle::kernels {

/// Its operand is `count` consecutive integers, which each choose one of `experts`. It gives three int32
/// arrays, end to end: the choices' positions divided by `repeats` and grouped by expert, each choice's place
/// among those, and each group's start followed by `count`. A choice out of range is reported, and counts as
/// the nearest expert. A group's order is not that of the positions, but is the same in every run.
std::shared_ptr<const Routine> group_choices(std::int64_t count, std::int64_t experts, std::int64_t repeats);

}  // namespace raddle::kernels
