#include <cctype>

#include "fuzzing.h"

/// The operands' ranks follow from the equation, or few inputs would get past the first check.
void parse(std::string_view input) {
  const std::string_view terms = input.substr(0, input.find('-'));
  std::vector<rd::Shape> shapes(1);
  for (std::size_t at = 0; at < terms.size(); ++at) {
    const auto letter = static_cast<unsigned char>(terms[at]);
    const bool is_axis = letter >= 0xc0 || std::isalpha(letter) != 0 || terms.substr(at, 3) == "...";
    if (letter == ',') shapes.emplace_back();
    if (is_axis && shapes.back().size() < 64) shapes.back().push_back(letter % 5);
  }
  accept_or_refuse<rd::Error>(
      [&] { to_string(rd::EinsumPlan(input, shapes, rd::float32, rd::Device::cpu(), {.effort = 0.01})); });
}
