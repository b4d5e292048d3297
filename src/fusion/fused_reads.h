#pragma once

#include <span>

#include "fusion/node.h"

namespace raddle::fusion {

/// Where a routine can compute its inputs as it reads them, moves into it the elementwise operations that no
/// tensor refers to. Those that nothing else reads are then dead. Returns whether any routine may yet do so.
bool fuse_reads(std::span<const NodeRef> pending, const runtime::Capabilities& capabilities);

}  // namespace raddle::fusion
