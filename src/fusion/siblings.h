#pragma once

#include "fusion/group.h"

// Two products of one left operand may share a group, and a kernel: see kernels/contraction/pair.h.

namespace raddle::fusion {

/// Whether the product in `slot` can run beside the group's anchor: the two differ only in their right
/// operands' memory, every output needs both, and the device runs such pairs well.
bool admits_sibling(const Group& group, int slot, const runtime::Capabilities& capabilities);

/// The slot of the product that runs beside the group's anchor, or -1.
int sibling_of(const Group& group);

}  // namespace raddle::fusion
