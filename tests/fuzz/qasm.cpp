#include "fuzzing.h"
#include "qasm/parser.h"

void parse(std::string_view input) {
  accept_or_refuse<std::runtime_error>([&] {
    const examples::qview::Circuit circuit = examples::qview::parse_circuit("a.qasm", input);
    for (const examples::qview::Step& step : circuit.steps) circuit.describe(step);
  });
}
