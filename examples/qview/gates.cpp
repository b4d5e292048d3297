#include <numbers>

#include "circuit.h"

namespace examples::qview {
namespace {

using Angles = std::span<const double>;
using Qubits = std::span<const int>;
using MatrixOf = std::function<Matrix(Angles)>;
using std::numbers::pi;

constexpr std::complex<double> i = {0, 1};
constexpr double root_half = std::numbers::sqrt2 / 2;
constexpr Matrix identity = {1, 0, 0, 1};
constexpr Matrix pauli_x = {0, 1, 1, 0};
constexpr Matrix pauli_y = {0, -i, i, 0};
constexpr Matrix pauli_z = {1, 0, 0, -1};
constexpr Matrix hadamard = {root_half, root_half, root_half, -root_half};
constexpr Matrix root_x = {{{0.5, 0.5}, {0.5, -0.5}, {0.5, -0.5}, {0.5, 0.5}}};

Matrix scaled(Matrix matrix, std::complex<double> factor) {
  for (std::complex<double>& element : matrix) element *= factor;
  return matrix;
}

Matrix euler(double theta, double phi, double lambda) {
  const double c = std::cos(theta / 2);
  const double s = std::sin(theta / 2);
  return {c, -s * std::exp(i * lambda), s * std::exp(i * phi), c * std::exp(i * (phi + lambda))};
}

Matrix phase(double angle) { return euler(0, 0, angle); }
Matrix about_z(double angle) { return scaled(phase(angle), std::exp(-i * angle / 2.0)); }

MatrixOf fixed(const Matrix& matrix) {
  return [=](Angles) { return matrix; };
}

Matrix u(Angles a) { return euler(a[0], a[1], a[2]); }
Matrix p(Angles a) { return phase(a[0]); }
Matrix rx(Angles a) { return euler(a[0], -pi / 2, pi / 2); }
Matrix ry(Angles a) { return euler(a[0], 0, 0); }
Matrix rz(Angles a) { return about_z(a[0]); }

int mask_of(Qubits qubits) {
  int mask = 0;
  for (const int qubit : qubits) mask |= 1 << qubit;
  return mask;
}

Gate controlled(std::string name, std::string label, int controls, int angles, const MatrixOf& matrix) {
  return {std::move(name),
          angles,
          controls + 1,
          controls,
          std::move(label),
          [=](Angles a, Qubits q, const TurnSink& sink) {
            sink({matrix(a), q.back(), mask_of(q.first(controls))});
          }};
}

/// Any qubits before the last two are controls.
void swap(Angles /*angles*/, Qubits q, const TurnSink& sink) {
  const int first = q[q.size() - 2];
  const Turn back = {pauli_x, first, 1 << q.back()};
  for (const Turn& turn : {back, Turn{pauli_x, q.back(), mask_of(q.first(q.size() - 1))}, back}) sink(turn);
}

void rzz(Angles a, Qubits q, const TurnSink& sink) {
  sink({about_z(a[0]), q[1]});
  sink({about_z(-2 * a[0]), q[1], 1 << q[0]});
}

void rxx(Angles a, Qubits q, const TurnSink& sink) {
  const Turn flip = {pauli_x, q[1], 1 << q[0]};
  for (const Turn& turn : {flip, Turn{rx(a), q[0]}, flip}) sink(turn);
}

/// A Toffoli gate up to relative phases.
void relative_toffoli(Angles /*angles*/, Qubits q, const TurnSink& sink) {
  sink({scaled(pauli_z, q.size() == 3 ? 1 : i), q.back(), mask_of(q.first(q.size() - 2))});
  sink({scaled(pauli_x, i), q.back(), mask_of(q.first(q.size() - 1))});
}

}  // namespace

std::vector<Gate> primitive_gates() {
  return {controlled("U", "U", 0, 3, u), controlled("CX", "X", 1, 0, fixed(pauli_x))};
}

std::vector<Gate> library_gates() {
  std::vector<Gate> gates = {
      controlled("id", "I", 0, 0, fixed(identity)),
      controlled("u0", "I", 0, 1, fixed(identity)),
      controlled("u", "U", 0, 3, u),
      controlled("u2", "U2", 0, 2, [](Angles a) { return euler(pi / 2, a[0], a[1]); }),
      controlled("s", "S", 0, 0, fixed(phase(pi / 2))),
      controlled("sdg", "S†", 0, 0, fixed(phase(-pi / 2))),
      controlled("t", "T", 0, 0, fixed(phase(pi / 4))),
      controlled("tdg", "T†", 0, 0, fixed(phase(-pi / 4))),
      controlled("sxdg", "√X†", 0, 0, fixed({root_x[1], root_x[0], root_x[0], root_x[1]})),
      controlled("cu", "U", 1, 4, [](Angles a) { return scaled(u(a), std::exp(i * a[3])); }),
      controlled("ccx", "X", 2, 0, fixed(pauli_x)),
      controlled("c3x", "X", 3, 0, fixed(pauli_x)),
      controlled("c4x", "X", 4, 0, fixed(pauli_x)),
      controlled("c3sqrtx", "√X", 3, 0, fixed(root_x)),
      {"swap", 0, 2, 0, "×", swap},
      {"cswap", 0, 3, 1, "×", swap},
      {"rxx", 1, 2, 0, "Rxx", rxx},
      {"rzz", 1, 2, 0, "Rzz", rzz},
      {"rccx", 0, 3, 2, "X′", relative_toffoli},
      {"rc3x", 0, 4, 3, "X′", relative_toffoli},
  };
  const auto add_with_controlled = [&](const std::string& name, const char* label, int angles,
                                       const MatrixOf& matrix) {
    gates.push_back(controlled(name, label, 0, angles, matrix));
    gates.push_back(controlled("c" + name, label, 1, angles, matrix));
  };
  add_with_controlled("x", "X", 0, fixed(pauli_x));
  add_with_controlled("y", "Y", 0, fixed(pauli_y));
  add_with_controlled("z", "Z", 0, fixed(pauli_z));
  add_with_controlled("h", "H", 0, fixed(hadamard));
  add_with_controlled("sx", "√X", 0, fixed(root_x));
  add_with_controlled("rx", "Rx", 1, rx);
  add_with_controlled("ry", "Ry", 1, ry);
  add_with_controlled("rz", "Rz", 1, rz);
  add_with_controlled("p", "P", 1, p);
  add_with_controlled("u1", "P", 1, p);
  add_with_controlled("u3", "U", 3, u);
  return gates;
}

}  // namespace examples::qview
