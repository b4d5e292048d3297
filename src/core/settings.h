#pragma once

#include <string>

#include "raddle/settings.h"

namespace raddle {

/// The variable's value, or empty if it is not set.
std::string environment_variable(const char* name);

/// Throws ValueError unless it is 0, 1 or the like.
bool switch_variable(const char* name, bool if_unset = true);

/// `cpu_jit_enabled()`, after which the setting can no longer change.
bool commit_cpu_jit();

}  // namespace raddle
