#pragma once

#include <CLI/CLI.hpp>
#include <iostream>
#include <string_view>

#include "common.h"

namespace examples {

/// False if the help was asked for, and printed. `advice` follows a complaint about spare arguments.
inline bool parse_command_line(CLI::App& app, int count, char** arguments, std::string_view advice) {
  try {
    app.parse(count, arguments);
    return true;
  } catch (const CLI::Success&) {
    std::cout << app.help();
    return false;
  } catch (const CLI::ExtrasError& error) {
    fail(error.what(), ". ", advice, ", or see --help.");
  }
}

}  // namespace examples
