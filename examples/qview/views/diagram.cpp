#include <fmt/format.h>

#include <algorithm>
#include <numbers>
#include <numeric>
#include <utility>

#include "views/theme.h"
#include "views/views.h"

namespace examples::qview {
namespace {

constexpr float gap = 8;
constexpr float half_box = 13;

std::string label_of(const Step& step) {
  return step.gate ? step.gate->label : step.kind == Step::Kind::reset ? "|0⟩" : "";
}

float box_width(const Step& step) {
  return std::max(2 * half_box, width_of(label_of(step), Font::small) + 12);
}

ImU32 colour_of(const Step& step) {
  if (!step.gate) return colours::quiet;
  return !step.angles.empty() ? colours::angle : step.gate->make_turns ? colours::accent : colours::defined;
}

std::string tooltip_of(const Circuit& circuit, const Step& step) {
  std::string text = circuit.describe(step);
  for (const double angle : step.angles) text += fmt::format("\n{:.4g} π", angle / std::numbers::pi);
  return step.condition ? text + fmt::format("\nif its register is {}", step.condition->value) : text;
}

/// One step on its wires.
class Symbol {
 public:
  /// `origin` is its middle, on the first wire.
  Symbol(const Step& step, ImVec2 origin, float spacing)
      : list_(*ImGui::GetWindowDrawList()), step_(step), origin_(origin), spacing_(spacing) {}

  ImVec2 low() const { return on_wire(std::ranges::min(step_.qubits)) - half(); }
  ImVec2 high() const { return on_wire(std::ranges::max(step_.qubits)) + half(); }

  void draw(ImU32 colour) const {
    const std::string label = label_of(step_);
    const bool is_library = step_.gate && step_.gate->make_turns;
    const int controls = step_.gate ? step_.gate->controls : 0;
    if (step_.condition) draw_text({origin_.x + half().x, low().y}, {0.2F, 0.6F}, "if", colours::current);
    if (!is_library &&
        std::ranges::max(step_.qubits) - std::ranges::min(step_.qubits) < std::ssize(step_.qubits))
      return draw_box(low(), high(), label, colour);

    list_.AddLine(low() + half(), high() - half(), colour, 1.5F);
    for (int at = 0; at < std::ssize(step_.qubits); ++at) {
      const ImVec2 centre = on_wire(step_.qubits[at]);
      if (at < controls || (controls > 0 && label == "Z")) {
        list_.AddCircleFilled(centre + ImVec2(0.5, 0.5), 4.5F, colour, 20);
      } else if (controls > 0 && label == "X") {
        list_.AddCircleFilled(centre + ImVec2(0.5, 0.5), 10, colour, 32);
        draw_cross(centre, {6, 0}, colours::card);
      } else if (label == "×") {
        draw_cross(centre, {6, 6}, colour);
      } else {
        draw_box(centre - half(), centre + half(), label, colour);
      }
    }
  }

 private:
  ImVec2 half() const { return {std::round(box_width(step_) / 2), std::min(half_box, spacing_ / 2 - 2)}; }
  ImVec2 on_wire(int qubit) const { return origin_ + ImVec2(0, spacing_ * static_cast<float>(qubit)); }

  void draw_cross(ImVec2 centre, ImVec2 arm, ImU32 colour) const {
    for (const ImVec2 each : {arm, ImVec2(-arm.y, arm.x)})
      list_.AddLine(centre - each, centre + each, colour, 2);
  }

  void draw_box(ImVec2 from, ImVec2 to, const std::string& label, ImU32 colour) const {
    const ImVec2 centre = {(from.x + to.x) / 2, (from.y + to.y) / 2};
    const ImU32 ink = colour == colours::line ? colours::text : colours::page;
    list_.AddRectFilled(from, to, colour, 5);
    draw_text(centre, {0.5, 0.5}, label, ink);
    if (step_.kind != Step::Kind::measure) return;
    list_.PathArcTo(centre + ImVec2(0, 4), 8, -std::numbers::pi_v<float>, 0, 16);
    list_.PathStroke(ink, 0, 1.5F);
    list_.AddLine(centre + ImVec2(-1, 4), centre + ImVec2(5, -7), ink, 1.5F);
  }

  ImDrawList& list_;
  const Step& step_;
  ImVec2 origin_;
  float spacing_;
};

}  // namespace

Diagram::Diagram(const Circuit& circuit) : edges_(1) {
  std::vector<int> first_free(circuit.qubits());
  int after_measurements = 0;
  for (const Step& step : circuit.steps) {
    const auto [top, bottom] = std::ranges::minmax(step.qubits);
    const std::span wires = std::span(first_free).subspan(top, bottom - top + 1);
    const int column =
        columns_.emplace_back(std::max(std::ranges::max(wires), step.condition ? after_measurements : 0));
    std::ranges::fill(wires, column + 1);
    if (step.kind == Step::Kind::measure) after_measurements = std::max(after_measurements, column + 1);
    edges_.resize(std::max<std::size_t>(edges_.size(), column + 2));
    edges_[column + 1] = std::max(edges_[column + 1], box_width(step) + gap);
  }
  std::partial_sum(edges_.begin(), edges_.end(), edges_.begin());
}

std::optional<int> Diagram::show(const Circuit& circuit, int done) {
  ImGui::BeginChild("wires", {0, -ImGui::GetFrameHeightWithSpacing()}, false,
                    ImGuiWindowFlags_HorizontalScrollbar);
  ImDrawList& list = *ImGui::GetWindowDrawList();
  const ImVec2 room = ImGui::GetContentRegionAvail();
  const auto wires = static_cast<float>(circuit.qubits());
  const float spacing = std::clamp(std::floor(room.y / wires), 22.0F, 48.0F);
  float margin = 0;
  for (const std::string& name : circuit.qubit_names)
    margin = std::max(margin, width_of(name, Font::small) + 12);
  const float stretch = std::clamp((room.x - margin - 1) / std::max(edges_.back(), 1.0F), 1.0F, 2.5F);
  const ImVec2 size = {std::max(room.x, margin + stretch * edges_.back()), spacing * wires};
  const ImVec2 corner =
      ImGui::GetCursorScreenPos() + ImVec2(0, std::max(0.0F, std::floor((room.y - size.y) / 2)));
  const auto middle_of = [&](int step) {
    return std::round(margin + stretch * (edges_[columns_[step]] + edges_[columns_[step] + 1]) / 2);
  };
  const float first_wire = corner.y + std::floor(spacing / 2);
  for (int qubit = 0; qubit < circuit.qubits(); ++qubit) {
    const float y = first_wire + spacing * static_cast<float>(qubit);
    draw_text({corner.x, y}, {0, 0.5}, circuit.qubit_names[qubit], colours::quiet);
    list.AddLine({corner.x + margin - 4, y}, {corner.x + size.x, y}, colours::line);
  }

  std::optional<int> clicked;
  for (int index = 0; index < circuit.length(); ++index) {
    const float x = corner.x + middle_of(index);
    if (std::abs(x - ImGui::GetWindowPos().x) > 2 * room.x) continue;
    const Step& step = circuit.steps[index];
    const Symbol symbol(step, {x, first_wire}, spacing);
    symbol.draw(index + 1 == done ? colours::current : index < done ? colour_of(step) : colours::line);
    if (!ImGui::IsWindowHovered() || !ImGui::IsMouseHoveringRect(symbol.low(), symbol.high())) continue;
    ImGui::SetTooltip("%s", tooltip_of(circuit, step).c_str());
    if (ImGui::IsMouseClicked(ImGuiMouseButton_Left)) clicked = index + 1;
  }
  ImGui::Dummy(size);
  if (std::exchange(followed_, clicked.value_or(done)) != done)
    ImGui::SetScrollX(done > 0 ? middle_of(done - 1) - room.x / 2 : 0);
  ImGui::EndChild();
  return clicked;
}

}  // namespace examples::qview
