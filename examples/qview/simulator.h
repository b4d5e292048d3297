#pragma once

#include <raddle/tensor.h>
#include <map>

#include "circuit.h"
#include "common.h"

namespace examples::qview {

/// A circuit's state after some steps.
struct State {
  rd::Tensor amplitudes;  ///< complex64. Bit `k` of an index is qubit `k`, as in Qiskit.
  std::vector<bool> bits;
};

using BlochVector = std::array<float, 3>;

std::vector<BlochVector> bloch_vectors(const rd::Tensor& amplitudes, int qubits);
rd::Tensor probabilities_of(const rd::Tensor& amplitudes);

/// Runs a circuit up to any step. It keeps some states on the way, so that going back is quick.
class Simulator {
 public:
  /// Refuses, before it allocates, a state that the device or `most_state_bytes` cannot hold.
  Simulator(Circuit circuit, rd::Device device, std::int64_t most_state_bytes, std::uint64_t seed);

  const Circuit& circuit() const { return circuit_; }
  const State& after(int steps);

  /// Changes nothing, and returns false, if a gate inside it would get an angle that is not finite.
  bool set_angle(int step, int angle, double value);
  /// Gives the measurements other luck.
  void reseed();

 private:
  void run_step(int index, State& state) const;
  void forget_after(int steps);

  Circuit circuit_;
  rd::Device device_;
  std::uint64_t seed_;
  int spacing_ = 1;  ///< Of the states that are kept, beside the latest.
  std::map<int, State> states_;
};

}  // namespace examples::qview
