#include "qasm/parser.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>
#include <set>

#include "qasm/lexer.h"

namespace examples::qview {
namespace {

constexpr std::size_t most_bytes = 64 << 20;
constexpr int most_bits = 1 << 16;
constexpr int most_steps = 1'000'000;
constexpr std::int64_t most_expanded = 20'000'000;
constexpr int most_nesting = 200;
constexpr int most_includes = 100;

std::string read_text(const std::filesystem::path& path) {
  if (std::filesystem::is_directory(path)) fail(path.string(), ": this is a folder");
  std::ifstream file(path, std::ios::binary);
  if (!file) fail(path.string(), ": ", std::strerror(errno));
  std::string text;
  for (std::array<char, 1 << 16> block; file.read(block.data(), block.size()).gcount() > 0;) {
    text.append(block.data(), file.gcount());
    if (text.size() > most_bytes) fail(path.string(), ": it is larger than ", most_bytes >> 20, " MiB");
  }
  if (file.bad()) fail(path.string(), ": it cannot be read");
  return text;
}

/// A register, or one of its members.
struct Range {
  int first = 0;
  int size = 0;
  bool is_quantum = false;
  bool is_whole = true;

  int at(int repeat) const { return first + (is_whole ? repeat : 0); }
};

/// What the files of one program share.
struct Program {
  Circuit circuit;
  std::map<std::string, Range, std::less<>> registers;
  std::map<std::string, std::shared_ptr<const Gate>, std::less<>> gates;
  std::int64_t expanded = 0;
  int includes = 0;

  void add(std::vector<Gate> more) {
    for (Gate& gate : more) {
      const std::string name = gate.name;
      gates.try_emplace(name, std::make_shared<Gate>(std::move(gate)));
    }
  }
};

class Parser {
 public:
  Parser(const std::string& file, std::string_view source, Program& program)
      : lexer_(file, source), program_(program), circuit_(program.circuit) {}

  void parse() {
    if (lexer_.accept("OPENQASM")) {
      const std::string_view version = lexer_.expect(Lexer::Kind::number, "a version");
      if (version != "2" && version != "2.0")
        lexer_.complain("this is OpenQASM ", version, ", and qview reads version 2");
      lexer_.expect(";");
    }
    while (lexer_.kind() != Lexer::Kind::end) statement();
  }

 private:
  using Names = std::vector<std::string_view>;

  std::string_view name(std::string_view what) { return lexer_.expect(Lexer::Kind::name, what); }

  void statement() {
    if (lexer_.accept(";")) return;
    const std::string_view word = name("a statement");
    if (word == "gate") return define_gate(true);
    if (word == "opaque") {
      define_gate(false);
    } else if (word == "include") {
      include();
    } else if (word == "qreg" || word == "creg") {
      declare_register(word == "qreg");
    } else if (word == "barrier") {
      if (lexer_.text() != ";") operands();
    } else if (word == "if") {
      const Condition wanted = condition();
      operation(name("a gate, measure or reset"), wanted);
    } else {
      operation(word, {});
    }
    lexer_.expect(";");
  }

  void include() {
    const std::string_view quoted = lexer_.expect(Lexer::Kind::string, "a file's name in double quotes");
    const std::string_view wanted = quoted.substr(1, quoted.size() - 2);
    if (wanted == "qelib1.inc") return program_.add(library_gates());
    if (++program_.includes > most_includes)
      lexer_.complain("more than ", most_includes, " files are included");
    const std::filesystem::path path = std::filesystem::path(lexer_.file()).parent_path() / wanted;
    if (!std::filesystem::is_regular_file(path)) lexer_.complain("there is no file ", path.string());
    Parser(path.string(), read_text(path), program_).parse();
  }

  void declare_register(bool is_quantum) {
    const std::string label(name("a register's name"));
    if (program_.registers.contains(label)) lexer_.complain("there is already a register ", label);
    lexer_.expect("[");
    const std::uint64_t size = lexer_.expect_whole_number();
    lexer_.expect("]");
    const int first = is_quantum ? circuit_.qubits() : circuit_.bits;
    const int most = is_quantum ? most_qubits : most_bits;
    if (size > static_cast<std::uint64_t>(most - first))
      lexer_.complain(label, "[", size, "] makes too many ", is_quantum ? "qubits" : "bits", ": the most is ",
                      most);
    program_.registers[label] = {first, static_cast<int>(size), is_quantum};
    if (!is_quantum) circuit_.bits += static_cast<int>(size);
    for (std::uint64_t at = 0; is_quantum && at < size; ++at)
      circuit_.qubit_names.push_back(label + "[" + std::to_string(at) + "]");
  }

  Range operand(bool is_quantum) {
    const char* kind = is_quantum ? "quantum" : "classical";
    const std::string_view label = name(std::string("a ") + kind + " register");
    const auto found = program_.registers.find(label);
    if (found == program_.registers.end() || found->second.is_quantum != is_quantum)
      lexer_.complain(label, " is not a ", kind, " register");
    const Range whole = found->second;
    if (!lexer_.accept("[")) return whole;
    const std::uint64_t index = lexer_.expect_whole_number();
    if (index >= static_cast<std::uint64_t>(whole.size))
      lexer_.complain(label, "[", index, "] is out of range, since ", label, " has the size ", whole.size);
    lexer_.expect("]");
    return {whole.first + static_cast<int>(index), 1, is_quantum, false};
  }

  std::vector<Range> operands() {
    std::vector<Range> ranges = {operand(true)};
    while (lexer_.accept(",")) ranges.push_back(operand(true));
    return ranges;
  }

  Condition condition() {
    lexer_.expect("(");
    const Range bits = operand(false);
    lexer_.expect("==");
    const std::uint64_t value = lexer_.expect_whole_number();
    lexer_.expect(")");
    return {bits.first, bits.size, value};
  }

  std::shared_ptr<const Gate> find_gate(std::string_view label) const {
    if (const auto found = program_.gates.find(label); found != program_.gates.end()) return found->second;
    const bool is_in_library = std::ranges::count(library_gates(), label, &Gate::name) > 0;
    lexer_.complain("the gate ", label, " is not defined",
                    is_in_library ? ". Add: include \"qelib1.inc\";" : "");
  }

  std::vector<Expression> angles_for(const Gate& gate, const Names& parameters) {
    std::vector<Expression> angles;
    if (lexer_.accept("(") && !lexer_.accept(")")) {
      do angles.emplace_back(lexer_, parameters);
      while (lexer_.accept(","));
      lexer_.expect(")");
    }
    check_count(gate, "angle", gate.angles, angles.size());
    return angles;
  }

  void check_count(const Gate& gate, std::string_view what, std::size_t wanted, std::size_t given) const {
    if (given != wanted)
      lexer_.complain(gate.name, " takes ", wanted, " ", what, wanted == 1 ? "" : "s", ", not ", given);
  }

  void check_qubits(const Gate& gate, const std::vector<int>& qubits) const {
    check_count(gate, "qubit", gate.qubits, qubits.size());
    if (std::set(qubits.begin(), qubits.end()).size() < qubits.size())
      lexer_.complain(gate.name, " is given the same qubit twice");
  }

  /// Whole registers repeat it for each of their members.
  void operation(std::string_view word, const std::optional<Condition>& wanted) {
    Step step = {.condition = wanted};
    std::vector<Range> ranges;
    if (word == "measure" || word == "reset") {
      step.kind = word == "reset" ? Step::Kind::reset : Step::Kind::measure;
      ranges = {operand(true)};
    } else {
      step.gate = find_gate(word);
      for (const Expression& angle : angles_for(*step.gate, {})) step.angles.push_back(angle.value({}));
      ranges = operands();
    }
    if (step.kind == Step::Kind::measure) {
      lexer_.expect("->");
      ranges.push_back(operand(false));
      if (ranges[0].size != ranges[1].size) lexer_.complain("measure needs as many bits as qubits");
    }
    std::set<int> sizes;
    for (const Range& range : ranges) {
      if (range.is_whole) sizes.insert(range.size);
    }
    if (sizes.size() > 1) lexer_.complain("the registers differ in size");
    for (int repeat = 0; repeat < (sizes.empty() ? 1 : *sizes.begin()); ++repeat) {
      step.qubits.clear();
      for (const Range& range : ranges)
        (range.is_quantum ? step.qubits.emplace_back() : step.bit) = range.at(repeat);
      add_step(step);
    }
  }

  void add_step(const Step& step) {
    if (circuit_.length() == most_steps) lexer_.complain("the circuit has more than ", most_steps, " steps");
    circuit_.steps.push_back(step);
    if (!step.gate) return;
    check_qubits(*step.gate, step.qubits);
    program_.expanded += step.gate->expanded_size;
    if (program_.expanded > most_expanded)
      lexer_.complain("the circuit expands to more than ", most_expanded, " gates and terms");
    try {
      step.gate->expand(step.angles, step.qubits, [](const Turn&) {});
    } catch (const std::domain_error& error) {
      lexer_.complain(error.what());
    }
  }

  Names distinct_names(std::string_view what) {
    constexpr std::size_t most_names = 1000;
    Names names;
    do {
      names.push_back(name(what));
      if (std::ranges::count(names, names.back()) > 1) lexer_.complain(names.back(), " is named twice");
      if (names.size() > most_names) lexer_.complain("there are more than ", most_names, " names");
    } while (lexer_.accept(","));
    return names;
  }

  /// A file may define a library gate anew, since older libraries lack some.
  void define_gate(bool has_body) {
    Gate gate;
    gate.name = gate.label = name("a gate's name");
    if (const auto found = program_.gates.find(gate.name);
        found != program_.gates.end() && !found->second->make_turns)
      lexer_.complain("the gate ", gate.name, " is already defined");
    Names parameters;
    if (lexer_.accept("(") && !lexer_.accept(")")) {
      parameters = distinct_names("a parameter's name");
      lexer_.expect(")");
    }
    const Names qubits = distinct_names("a qubit's name");
    gate.angles = static_cast<int>(parameters.size());
    gate.qubits = static_cast<int>(qubits.size());
    if (has_body) {
      gate.body.emplace();
      for (lexer_.expect("{"); !lexer_.accept("}"); lexer_.expect(";")) add_call(gate, parameters, qubits);
    }
    program_.gates[gate.name] = std::make_shared<Gate>(gate);
  }

  void add_call(Gate& gate, const Names& parameters, const Names& qubits) {
    const std::string_view word = name("a gate or '}'");
    Gate::Call call;
    if (word != "barrier") {
      call.gate = find_gate(word);
      call.angles = angles_for(*call.gate, parameters);
    }
    do {
      const std::string_view label = name("a qubit's name");
      call.qubits.push_back(static_cast<int>(std::ranges::find(qubits, label) - qubits.begin()));
      if (call.qubits.back() == gate.qubits) lexer_.complain(label, " is not a qubit of ", gate.name);
    } while (lexer_.accept(","));
    if (!call.gate) return;
    check_qubits(*call.gate, call.qubits);
    for (const Expression& angle : call.angles) gate.expanded_size += angle.size();
    gate.expanded_size = std::min(gate.expanded_size + call.gate->expanded_size, most_expanded + 1);
    gate.nesting = std::max(gate.nesting, call.gate->nesting + 1);
    if (gate.nesting > most_nesting)
      lexer_.complain("the gates are nested more than ", most_nesting, " deep");
    gate.body->push_back(std::move(call));
  }

  Lexer lexer_;
  Program& program_;
  Circuit& circuit_;
};

}  // namespace

Circuit parse_circuit(const std::string& name, std::string_view source) {
  Program program;
  program.add(primitive_gates());
  Parser(name, source, program).parse();
  if (program.circuit.qubits() == 0)
    fail(name, ": the circuit has no qubits. Declare some, as in: qreg q[2];");
  program.circuit.name = std::filesystem::path(name).filename().string();
  return std::move(program.circuit);
}

Circuit read_circuit(const std::filesystem::path& file) {
  return parse_circuit(file.string(), read_text(file));
}

}  // namespace examples::qview
