#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "qasm/expression.h"

namespace examples::qview {

/// The index of an amplitude is a 32-bit integer.
inline constexpr int most_qubits = 30;

/// Row-major.
using Matrix = std::array<std::complex<double>, 4>;

/// What every gate comes down to: a matrix on one qubit, where all the controls are 1.
struct Turn {
  Matrix matrix;
  int target;
  int control_mask = 0;
};

using TurnSink = std::function<void(const Turn&)>;

struct Gate {
  /// A line of a definition. Its qubits count among the defined gate's own.
  struct Call {
    std::shared_ptr<const Gate> gate;
    std::vector<Expression> angles;
    std::vector<int> qubits;
  };

  std::string name;
  int angles = 0;
  int qubits = 0;
  int controls = 0;   ///< The first so many qubits.
  std::string label;  ///< What the diagram shows on the others.
  /// A library gate has this, and a defined one a body. An opaque one has neither.
  std::function<void(std::span<const double> angles, std::span<const int> qubits, const TurnSink&)>
      make_turns;
  std::optional<std::vector<Call>> body;
  std::int64_t expanded_size = 1;
  int nesting = 0;

  /// Throws std::domain_error where an angle is not finite.
  void expand(std::span<const double> with_angles, std::span<const int> on_qubits,
              const TurnSink& sink) const;
};

/// `U` and `CX`.
std::vector<Gate> primitive_gates();
/// Those of Qiskit's qelib1.inc, with Qiskit's global phases.
std::vector<Gate> library_gates();

/// `if (register == value)`.
struct Condition {
  int first_bit;
  int bits;
  std::uint64_t value;
};

struct Step {
  enum class Kind { gate, measure, reset };

  Kind kind = Kind::gate;
  std::shared_ptr<const Gate> gate;
  std::vector<double> angles;
  std::vector<int> qubits;
  int bit = 0;  ///< Where a measurement goes.
  std::optional<Condition> condition;
};

struct Circuit {
  std::string name;
  std::vector<std::string> qubit_names;
  int bits = 0;
  std::vector<Step> steps;

  int qubits() const { return static_cast<int>(qubit_names.size()); }
  int length() const { return static_cast<int>(steps.size()); }
  /// The steps before the closing measurements, which would leave little to see.
  int length_unmeasured() const;
  /// Such as `cp q[0], q[1]`.
  std::string describe(const Step& step) const;
};

}  // namespace examples::qview
