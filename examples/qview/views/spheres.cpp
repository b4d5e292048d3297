#include <fmt/format.h>

#include <algorithm>
#include <numbers>

#include "views/theme.h"
#include "views/views.h"

namespace examples::qview {
namespace {

/// Seen from a little above, with x towards the viewer's left.
class Sphere {
 public:
  Sphere(ImVec2 centre, float radius)
      : list_(*ImGui::GetWindowDrawList()), centre_(centre), radius_(radius) {}

  void draw_frame() const {
    list_.AddCircleFilled(centre_, radius_, with_alpha(colours::accent, 14), 64);
    list_.AddCircle(centre_, radius_, colours::line, 64, 1.5F);
    draw_circle(0, 1);
    draw_circle(0, 2);
    for (const BlochVector& axis : {BlochVector{1, 0, 0}, BlochVector{0, 1, 0}, BlochVector{0, 0, 1}})
      list_.AddLine(project(axis), project({-axis[0], -axis[1], -axis[2]}), with_alpha(colours::line, 150));
    draw_text(centre_ - ImVec2(0, radius_ + 2), {0.5, 1}, "|0⟩", colours::quiet);
    draw_text(centre_ + ImVec2(0, radius_ + 2), {0.5, 0}, "|1⟩", colours::quiet);
    draw_text(project({1.2F, 0, 0}), {1, 0.2F}, "x", colours::quiet);
    draw_text(project({0, 1.2F, 0}), {0, 0.5}, "y", colours::quiet);
  }

  void draw_state(const BlochVector& state) const {
    const ImVec2 tip = project(state);
    const ImVec2 foot = project({state[0], state[1], 0});
    for (const ImVec2 end : {centre_, tip}) list_.AddLine(foot, end, with_alpha(colours::current, 70));
    list_.AddLine(centre_, tip, colours::current, 2.5F);
    list_.AddCircleFilled(tip, 9, with_alpha(colours::current, 45), 24);
    list_.AddCircleFilled(tip, 4.5F, colours::current, 24);
  }

 private:
  static constexpr float turn = 0.5F;
  static constexpr float tilt = 0.33F;

  static float forward(const BlochVector& at) { return at[0] * std::cos(turn) + at[1] * std::sin(turn); }

  ImVec2 project(const BlochVector& at) const {
    const float right = at[1] * std::cos(turn) - at[0] * std::sin(turn);
    const float up = at[2] * std::cos(tilt) - forward(at) * std::sin(tilt);
    return centre_ + ImVec2(radius_ * right, -radius_ * up);
  }

  /// In the plane of two axes. Its far half is fainter.
  void draw_circle(int first, int second) const {
    constexpr int pieces = 48;
    const auto point = [=](int piece) {
      const float angle = 2 * std::numbers::pi_v<float> * static_cast<float>(piece) / pieces;
      BlochVector at = {};
      at[first] = std::cos(angle);
      at[second] = std::sin(angle);
      return at;
    };
    for (int piece = 0; piece < pieces; ++piece) {
      const BlochVector at = point(piece);
      const bool is_near = forward(at) * std::cos(tilt) + at[2] * std::sin(tilt) > 0;
      list_.AddLine(project(at), project(point(piece + 1)), with_alpha(colours::line, is_near ? 255 : 90));
    }
  }

  ImDrawList& list_;
  ImVec2 centre_;
  float radius_;
};

}  // namespace

void show_spheres(const Snapshot& snapshot, const Circuit& circuit) {
  ImGui::BeginChild("row", {}, false, ImGuiWindowFlags_HorizontalScrollbar);
  const ImVec2 room = ImGui::GetContentRegionAvail();
  const float width = std::max(std::floor(room.x / static_cast<float>(snapshot.qubits)), 110.0F);
  const float radius = std::min(width / 2 - 16, room.y / 2 - 26);
  for (int qubit = 0; qubit < snapshot.qubits; ++qubit) {
    const auto [x, y, z] = snapshot.spheres[qubit];
    const ImVec2 centre = ImGui::GetCursorScreenPos() + ImVec2(width / 2, room.y / 2 - 10);
    const Sphere sphere(centre, radius);
    sphere.draw_frame();
    sphere.draw_state({x, y, z});
    draw_text(centre + ImVec2(0, radius + 20), {0.5, 0},
              fmt::format("{}   {:.0f}%", circuit.qubit_names[qubit], std::max(0.0F, 50 * (1 - z))),
              colours::text);
    ImGui::Dummy({width, room.y});
    if (ImGui::IsItemHovered())
      ImGui::SetTooltip("x %+.4f\ny %+.4f\nz %+.4f\npurity %.4f", x, y, z, (1 + x * x + y * y + z * z) / 2);
    ImGui::SameLine(0, 0);
  }
  ImGui::EndChild();
}

}  // namespace examples::qview
