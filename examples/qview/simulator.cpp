#include "simulator.h"

#include <raddle/raddle.h>

#include <algorithm>
#include <random>

namespace examples::qview {
namespace {

rd::Tensor indices_of(const rd::Tensor& amplitudes) {
  return rd::arange(amplitudes.size(), rd::int32, amplitudes.device());
}

rd::Tensor is_set(const rd::Tensor& amplitudes, int mask) { return (indices_of(amplitudes) & mask) == mask; }

rd::Tensor flipped(const rd::Tensor& amplitudes, int qubit) {
  return rd::take(amplitudes, indices_of(amplitudes) ^ (1 << qubit));
}

/// It fuses into one kernel, which is the same for every gate.
rd::Tensor turned(const rd::Tensor& state, const Turn& turn) {
  const auto& [stay_0, fall, rise, stay_1] = turn.matrix;
  const rd::Tensor partner = flipped(state, turn.target);
  const rd::Tensor mixed = rd::where(is_set(state, 1 << turn.target), rise * partner + stay_1 * state,
                                     stay_0 * state + fall * partner);
  return rd::where(is_set(state, turn.control_mask), mixed, state);
}

/// Of measuring 0 and of measuring 1.
rd::Tensor chances_of(const rd::Tensor& amplitudes, int qubit) {
  return rd::sum(rd::reshape(probabilities_of(amplitudes), {-1, 2, std::int64_t{1} << qubit}), {0, 2});
}

bool holds(const Condition& condition, const std::vector<bool>& bits) {
  std::uint64_t rest = condition.value;
  for (int bit = 0; bit < condition.bits; ++bit, rest >>= 1) {
    if (bits[condition.first_bit + bit] != ((rest & 1) != 0)) return false;
  }
  return rest == 0;
}

/// The same for a step each time that it is run.
double luck(std::uint64_t seed, int step) {
  std::seed_seq seeds = {seed & UINT32_MAX, seed >> 32, static_cast<std::uint64_t>(step)};
  return (static_cast<double>(std::mt19937(seeds)()) + 0.5) * 0x1p-32;
}

}  // namespace

rd::Tensor probabilities_of(const rd::Tensor& amplitudes) {
  return rd::real(amplitudes * rd::conj(amplitudes));
}

std::vector<BlochVector> bloch_vectors(const rd::Tensor& amplitudes, int qubits) {
  std::vector<rd::Tensor> parts;
  for (int qubit = 0; qubit < qubits; ++qubit) {
    const rd::Tensor is_one = is_set(amplitudes, 1 << qubit);
    const rd::Tensor coherence =
        rd::sum(rd::where(is_one, 2 * amplitudes * rd::conj(flipped(amplitudes, qubit)), 0));
    const rd::Tensor height = rd::sum(rd::where(is_one, -1.0, 1.0) * probabilities_of(amplitudes));
    rd::eval(coherence, height);
    parts.insert(parts.end(), {rd::real(coherence), rd::imag(coherence), height});
  }
  const std::vector<float> values = rd::stack(parts).to_vector<float>();
  std::vector<BlochVector> vectors(qubits);
  for (int at = 0; at < 3 * qubits; ++at) vectors[at / 3][at % 3] = values[at];
  return vectors;
}

Simulator::Simulator(Circuit circuit, rd::Device device, std::int64_t most_state_bytes, std::uint64_t seed)
    : circuit_(std::move(circuit)), device_(device), seed_(seed) {
  // The first state, the one on show, a gate's two, the probabilities, and the work of finding the likeliest.
  constexpr int working_states = 8;
  const rd::DeviceInfo info = device.info();
  const std::int64_t most =
      std::min({most_state_bytes, info.max_buffer_bytes, info.memory_bytes / working_states});
  const std::int64_t amplitude_bytes = rd::size_of(rd::complex64);
  const std::int64_t bytes = amplitude_bytes << circuit_.qubits();
  if (bytes > most) {
    fail(circuit_.name, ": ", circuit_.qubits(), " qubits are too many. Their state takes ", bytes >> 20,
         " MiB, and ", info.description, " has room for that of ",
         std::bit_width<std::uint64_t>(most / amplitude_bytes) - 1, ".");
  }
  const std::int64_t kept = std::clamp<std::int64_t>(info.memory_bytes / 16 / bytes, 1, 256);
  spacing_ = static_cast<int>(circuit_.length() / kept + 1);
}

const State& Simulator::after(int steps) {
  if (states_.empty()) {
    const rd::Tensor is_first = rd::arange(std::int64_t{1} << circuit_.qubits(), rd::int32, device_) == 0;
    states_[0] = {rd::astype(is_first, rd::complex64), std::vector<bool>(circuit_.bits)};
    rd::eval(states_[0].amplitudes);
  }
  const auto nearest = std::prev(states_.upper_bound(steps));
  int done = nearest->first;
  State state = nearest->second;
  std::erase_if(states_, [&](const auto& entry) { return entry.first % spacing_ != 0; });
  while (done < steps) {
    run_step(done++, state);
    if (done % spacing_ == 0) states_[done] = state;
  }
  return states_[steps] = std::move(state);
}

void Simulator::run_step(int index, State& state) const {
  const Step& step = circuit_.steps[index];
  if (step.condition && !holds(*step.condition, state.bits)) return;
  const TurnSink apply = [&](const Turn& turn) {
    state.amplitudes = turned(state.amplitudes, turn);
    rd::eval(state.amplitudes);
  };
  if (step.gate) return step.gate->expand(step.angles, step.qubits, apply);

  const std::vector<float> chances = chances_of(state.amplitudes, step.qubits[0]).to_vector<float>();
  const int outcome = luck(seed_, index) * (chances[0] + chances[1]) < chances[1] ? 1 : 0;
  const int left_as = step.kind == Step::Kind::reset ? 0 : outcome;
  Matrix collapse = {};
  collapse[2 * left_as + outcome] = 1 / std::sqrt(chances[outcome]);
  apply({collapse, step.qubits[0]});
  if (step.kind == Step::Kind::measure) state.bits[step.bit] = outcome == 1;
}

bool Simulator::set_angle(int step, int angle, double value) {
  Step changed = circuit_.steps[step];
  changed.angles[angle] = value;
  try {
    changed.gate->expand(changed.angles, changed.qubits, [](const Turn&) {});
  } catch (const std::domain_error&) {
    return false;
  }
  circuit_.steps[step] = std::move(changed);
  forget_after(step);
  return true;
}

void Simulator::reseed() {
  ++seed_;
  forget_after(0);
}

void Simulator::forget_after(int steps) { states_.erase(states_.upper_bound(steps), states_.end()); }

}  // namespace examples::qview
