#pragma once

#include <algorithm>
#include <exception>
#include <iostream>
#include <string>
#include <string_view>

#include "common.h"

namespace examples {

/// Writes to standard output at once.
inline void print(std::string_view text) {
  if (!(std::cout << text << std::flush)) fail("cannot write to standard output");
}

/// Runs `body` and returns the exit status. A failure is one line on standard error.
template <typename Body>
int run_program(std::string_view name, const Body& body) {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    std::string message = error.what();
    std::replace_if(
        message.begin(), message.end(), [](unsigned char byte) { return byte < ' '; }, ' ');
    // In one piece, since other ranks may be writing too.
    std::cerr << std::string(name) + ": " + message + '\n';
    return 1;
  }
}

}  // namespace examples
