#include "workbench.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "built_in.h"
#include "qasm/parser.h"
#include "render/paint.h"
#include "views/theme.h"

namespace examples::qview {

Workbench::Workbench(const Gpu& gpu, Circuit circuit, std::uint64_t seed) : gpu_(gpu), seed_(seed) {
  open(std::move(circuit));
}

void Workbench::open(Circuit next) {
  Diagram diagram(next);
  AngleList angles(next);
  // The shader sees the state through one binding.
  Simulator simulator(std::move(next), gpu_.tensors, gpu_.properties.limits.maxStorageBufferRange, seed_);
  opened_ = std::make_unique<Opened>(Opened{std::move(simulator), std::move(diagram), std::move(angles)});
  snapshot_.reset();
  done_ = circuit().length_unmeasured();
  is_playing_ = false;
  complaint_.clear();
}

void Workbench::try_to_open(const std::function<Circuit()>& read) {
  try {
    open(read());
  } catch (const std::runtime_error& error) {
    complaint_ = error.what();
  }
}

void Workbench::go_to(int steps) {
  steps = std::clamp(steps, 0, circuit().length());
  if (std::exchange(done_, steps) != steps) snapshot_.reset();
}

const Snapshot& Workbench::snapshot() {
  if (!snapshot_) snapshot_.emplace(opened_->simulator.after(done_), circuit().qubits());
  return *snapshot_;
}

std::string Workbench::title() const {
  return fmt::format("{}, step {} of {} - qview", circuit().name, done_, circuit().length());
}

void Workbench::toggle_playing() {
  is_playing_ = !is_playing_;
  since_step_ = 0;
  if (is_playing_ && done_ >= circuit().length_unmeasured()) go_to(0);
}

void Workbench::obey(const Input& input) {
  if (!input.dropped_file.empty()) try_to_open([&] { return read_circuit(input.dropped_file); });
  for (const Key key : input.keys) {
    switch (key) {
      case Key::back: go_to(done_ - 1); break;
      case Key::forward: go_to(done_ + 1); break;
      case Key::first: go_to(0); break;
      case Key::last: go_to(circuit().length()); break;
      case Key::play: toggle_playing(); break;
    }
  }
  constexpr float seconds_per_step = 0.35F;
  since_step_ += ImGui::GetIO().DeltaTime;
  if (!is_playing_ || since_step_ < seconds_per_step) return;
  since_step_ = 0;
  go_to(done_ + 1);
  is_playing_ = done_ < circuit().length_unmeasured();
}

void Workbench::show_header() {
  const ImVec2 left = ImGui::GetCursorScreenPos() + ImVec2(4, ImGui::GetFrameHeight() / 2);
  draw_text(left, {0, 0.5}, "qview", colours::text, Font::title);
  if (complaint_.empty())
    draw_text(left + ImVec2(ImGui::GetContentRegionAvail().x - 8, 0), {1, 0.5},
              fmt::format("Raddle on {}", gpu_.properties.deviceName), colours::quiet);
  ImGui::Dummy({76, 0});
  for (const BuiltIn& built_in : built_in_circuits) {
    ImGui::SameLine();
    const bool is_open = circuit().name == built_in.title;
    ImGui::PushStyleColor(ImGuiCol_Button, is_open ? with_alpha(colours::accent, 110) : colours::well);
    if (ImGui::Button(built_in.title))
      try_to_open([&] { return parse_circuit(built_in.title, built_in.source); });
    ImGui::PopStyleColor();
  }
  ImGui::SameLine();
  ImGui::TextColored(ImColor(complaint_.empty() ? colours::quiet : colours::current), "%s",
                     complaint_.empty() ? "or drop a .qasm file here" : complaint_.c_str());
}

void Workbench::show_circuit(ImVec2 size) {
  const Card card("Circuit",
                  fmt::format("{}  ·  {} qubit{}", circuit().name, circuit().qubits(),
                              circuit().qubits() == 1 ? "" : "s"),
                  size);
  int wanted = opened_->diagram.show(circuit(), done_).value_or(done_);
  if (ImGui::Button(is_playing_ ? "Pause" : "Play", {70, 0})) {
    toggle_playing();
    wanted = done_;
  }
  ImGui::SameLine();
  if (std::ranges::any_of(std::span(circuit().steps).first(done_),
                          [](const Step& step) { return !step.gate; })) {
    if (ImGui::Button("Measure again")) {
      opened_->simulator.reseed();
      snapshot_.reset();
    }
    ImGui::SameLine();
  }
  ImGui::SetNextItemWidth(-1);
  ImGui::SliderInt("##step", &wanted, 0, circuit().length(),
                   fmt::format("step %d of {}", circuit().length()).c_str(), ImGuiSliderFlags_NoInput);
  go_to(wanted);
}

void Workbench::show_angles(float height) {
  const Card card("Angles", opened_->angles.is_empty() ? "this circuit has none" : "drag one", {0, height});
  if (opened_->angles.show(opened_->simulator, done_)) snapshot_.reset();
}

void Workbench::show_state(float side_width, float height) {
  const Snapshot& now = snapshot();
  const std::int64_t run = now.state.amplitudes.size() / now.places();
  {
    const Card card("Amplitudes", run == 1 ? "" : fmt::format("the largest of each {}", run),
                    {-side_width, height});
    show_bars(now);
  }
  ImGui::SameLine();
  {
    const Card card("Phases", "", {0, height});
    show_discs(now);
  }
  {
    const Card card("Qubits", "and the chance of a 1; entanglement shortens an arrow", {-side_width, 0});
    show_spheres(now, circuit());
  }
  ImGui::SameLine();
  constexpr std::size_t most_bits = 24;
  std::string bits;
  for (std::size_t bit = std::min(now.state.bits.size(), most_bits); bit-- > 0;)
    bits += now.state.bits[bit] ? '1' : '0';
  const Card card("Likeliest", bits.empty() ? "" : "classical bits " + bits, {});
  show_outcomes(now);
}

const ImDrawData& Workbench::frame(const Input& input) {
  ImGui::NewFrame();
  obey(input);
  ImGui::SetNextWindowPos({});
  ImGui::SetNextWindowSize(ImGui::GetIO().DisplaySize);
  ImGui::Begin("qview", nullptr,
               ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_NoMove | ImGuiWindowFlags_NoScrollWithMouse);
  show_header();
  const ImVec2 room = ImGui::GetContentRegionAvail();
  const float side_width = std::clamp(std::round(room.x * 0.24F), 280.0F, 420.0F);
  const float height = std::round(room.y * 0.35F);
  show_circuit({-side_width, height});
  ImGui::SameLine();
  show_angles(height);
  show_state(side_width, height);
  ImGui::End();
  ImGui::Render();
  return *ImGui::GetDrawData();
}

}  // namespace examples::qview
