#pragma once

#include <string>

#include "raddle/settings.h"

namespace raddle {

/// The variable's value, or empty if it is not set.
std::string environment_variable(const char* name);

/// `cpu_jit_enabled()`, after which the setting can no longer change.
bool commit_cpu_jit();

}  // namespace raddle
