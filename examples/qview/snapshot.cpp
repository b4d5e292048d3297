#include "snapshot.h"

#include <raddle/raddle.h>

#include "render/paint.h"

namespace examples::qview {
namespace {

rd::Tensor peaks_of(const rd::Tensor& amplitudes) {
  const std::int64_t places = std::min(amplitudes.size(), most_shown);
  const std::int64_t run = amplitudes.size() / places;
  const rd::Tensor starts = rd::arange(0, amplitudes.size(), run, rd::int64, amplitudes.device());
  return rd::astype(starts + rd::argmax(rd::reshape(probabilities_of(amplitudes), {places, run}), 1),
                    rd::int32);
}

std::vector<Snapshot::Outcome> likeliest_of(const rd::Tensor& amplitudes) {
  constexpr std::int64_t most_listed = 16;
  const rd::TopK top = rd::top_k(probabilities_of(amplitudes), std::min(amplitudes.size(), most_listed));
  const std::vector<std::int64_t> indices = top.indices.to_vector<std::int64_t>();
  const std::vector<float> chances = top.values.to_vector<float>();
  // Less is the rounding error of an amplitude that should be 0.
  constexpr float least_chance = 1e-10F;
  std::vector<Snapshot::Outcome> outcomes;
  for (std::size_t at = 0; at < indices.size() && chances[at] > least_chance; ++at)
    outcomes.push_back({indices[at], chances[at]});
  return outcomes;
}

rd::vulkan::Lease lend(const rd::Tensor& x) {
  return rd::vulkan::export_tensor(x.device(), x, x.shape(), {x.dtype()});
}

}  // namespace

Snapshot::Snapshot(const State& of, int qubit_count)
    : state(of),
      qubits(qubit_count),
      shown(peaks_of(of.amplitudes)),
      likeliest(likeliest_of(of.amplitudes)),
      spheres(bloch_vectors(of.amplitudes, qubits)),
      leases{lend(of.amplitudes), lend(shown), std::sqrt(likeliest.at(0).probability)} {}

std::pair<int, std::complex<float>> Snapshot::read(std::int64_t place) const {
  const int index = rd::slice(shown, {place}).item<int>();
  return {index, rd::slice(state.amplitudes, {index}).item<std::complex<float>>()};
}

std::string ket(std::int64_t index, int qubits) {
  std::string text = "|";
  for (int qubit = qubits - 1; qubit >= 0; --qubit) text += (index >> qubit & 1) != 0 ? '1' : '0';
  return text + "⟩";
}

}  // namespace examples::qview
