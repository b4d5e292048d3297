#include "circuit.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace examples::qview {

void Gate::expand(std::span<const double> with_angles, std::span<const int> on_qubits,
                  const TurnSink& sink) const {
  if (!std::ranges::all_of(with_angles, [](double angle) { return std::isfinite(angle); }))
    throw std::domain_error("an angle of " + name + " is not a finite number");
  if (make_turns) return make_turns(with_angles, on_qubits, sink);
  if (!body) throw std::domain_error(name + " is opaque, so it cannot be simulated");
  for (const Call& call : *body) {
    std::vector<double> values(call.angles.size());
    std::vector<int> operands(call.qubits.size());
    std::ranges::transform(call.angles, values.begin(),
                           [&](const Expression& x) { return x.value(with_angles); });
    std::ranges::transform(call.qubits, operands.begin(), [&](int qubit) { return on_qubits[qubit]; });
    call.gate->expand(values, operands, sink);
  }
}

int Circuit::length_unmeasured() const {
  int count = length();
  while (count > 0 && steps[count - 1].kind == Step::Kind::measure) --count;
  return count;
}

std::string Circuit::describe(const Step& step) const {
  std::string text = step.gate ? step.gate->name : step.kind == Step::Kind::measure ? "measure" : "reset";
  for (const int qubit : step.qubits)
    text += (qubit == step.qubits.front() ? " " : ", ") + qubit_names[qubit];
  return text;
}

}  // namespace examples::qview
