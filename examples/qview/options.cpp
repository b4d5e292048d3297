#include "options.h"

#include "built_in.h"
#include "command_line.h"

namespace examples::qview {

std::optional<Options> parse_options(int count, char** arguments) {
  Options options;
  std::vector<std::string> examples(built_in_circuits.size());
  std::ranges::transform(built_in_circuits, examples.begin(), &BuiltIn::name);
  CLI::App app(
      "Simulates a quantum circuit, and shows its state. With an option that writes, it opens no window.",
      "qview");
  CLI::Option* file = app.add_option("FILE", options.file, "An OpenQASM 2 circuit");
  app.add_option("--example", options.example, "A built-in circuit")
      ->transform(CLI::IsMember(examples, CLI::ignore_case))
      ->capture_default_str()
      ->excludes(file);
  app.add_option("--step", options.step,
                 "How many steps to run (default: all before the closing measurements)");
  app.add_option("--seed", options.seed, "Decides the measurements")->capture_default_str();
  app.add_option("--screenshot", options.screenshot, "Write a picture of the window to this PNG file");
  app.add_option("--state", options.state, "Write the amplitudes to this file, as raw complex64");
  app.add_flag("--bloch", options.prints_spheres, "Print each qubit's name and Bloch vector");
  if (!parse_command_line(app, count, arguments, "Give one file")) return std::nullopt;
  return options;
}

}  // namespace examples::qview
