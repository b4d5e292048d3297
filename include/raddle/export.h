#pragma once

/// Marks the symbols that a shared build exports.
#define RADDLE_API __attribute__((visibility("default")))
