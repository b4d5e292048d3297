#pragma once

#include "render/window.h"
#include "views/views.h"

namespace examples::qview {

/// The whole interface, around one circuit at a time.
class Workbench {
 public:
  Workbench(const Gpu& gpu, Circuit circuit, std::uint64_t seed);

  void go_to(int steps);
  /// Lays out a frame of Dear ImGui's, which is to be drawn with `snapshot().leases`.
  const ImDrawData& frame(const Input& input);

  const Snapshot& snapshot();
  bool is_playing() const { return is_playing_; }
  /// The circuit's name and the step.
  std::string title() const;

 private:
  struct Opened {
    Simulator simulator;
    Diagram diagram;
    AngleList angles;
  };

  const Circuit& circuit() const { return opened_->simulator.circuit(); }
  void open(Circuit circuit);
  /// A failure is shown, and the circuit stays.
  void try_to_open(const std::function<Circuit()>& read);
  void obey(const Input& input);
  void toggle_playing();
  void show_header();
  void show_circuit(ImVec2 size);
  void show_angles(float height);
  void show_state(float side_width, float height);

  const Gpu& gpu_;
  std::uint64_t seed_;
  std::unique_ptr<Opened> opened_;
  std::optional<Snapshot> snapshot_;
  int done_ = 0;
  bool is_playing_ = false;
  float since_step_ = 0;
  std::string complaint_;
};

}  // namespace examples::qview
