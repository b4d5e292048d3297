#pragma once

#include "core/function_ref.h"

// The caller's way out of long work, such as Python's Ctrl-C.

namespace raddle::fusion {

bool has_interruption_check();
/// Asks the check, unless this thread has done so a moment ago.
bool is_interrupted();
[[noreturn]] void throw_interrupted();
/// Polls until `is_done`, or throws InterruptedError. With no check, it returns at once and leaves the
/// waiting to the caller's blocking call.
void poll_interruptibly(FunctionRef<bool()> is_done);

}  // namespace raddle::fusion
