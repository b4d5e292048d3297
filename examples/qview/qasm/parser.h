#pragma once

#include <filesystem>
#include <string_view>

#include "circuit.h"

// OpenQASM 2. A mistake throws, with the file, the line and the cause.

namespace examples::qview {

Circuit parse_circuit(const std::string& name, std::string_view source);
Circuit read_circuit(const std::filesystem::path& file);

}  // namespace examples::qview
