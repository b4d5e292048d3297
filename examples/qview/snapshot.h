#pragma once

#include "render/canvas.h"
#include "simulator.h"

namespace examples::qview {

/// What the views show of a state. The amplitudes stay on the device.
struct Snapshot {
  struct Outcome {
    std::int64_t index;
    float probability;
  };

  Snapshot(const State& of, int qubit_count);

  std::int64_t places() const { return shown.size(); }
  /// Reads the amplitude that a bar or a disc stands for, and its index.
  std::pair<int, std::complex<float>> read(std::int64_t place) const;

  State state;
  int qubits;
  rd::Tensor shown;
  std::vector<Outcome> likeliest;
  std::vector<BlochVector> spheres;
  Leases leases;
};

/// Such as `|0110⟩`, with qubit 0 last.
std::string ket(std::int64_t index, int qubits);

}  // namespace examples::qview
