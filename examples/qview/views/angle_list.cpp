#include <numbers>

#include "views/theme.h"
#include "views/views.h"

namespace examples::qview {

AngleList::AngleList(const Circuit& circuit) {
  for (int step = 0; step < circuit.length(); ++step) {
    for (int angle = 0; angle < std::ssize(circuit.steps[step].angles); ++angle)
      rows_.push_back({step, angle});
  }
}

bool AngleList::show(Simulator& simulator, int done) {
  ImGui::BeginChild("sliders");
  ImGui::PushFont(font_for(Font::small));
  ImGui::PushStyleVar(ImGuiStyleVar_ItemSpacing, {8, 5});
  ImGui::PushStyleColor(ImGuiCol_SliderGrab, with_alpha(colours::angle, 170));
  const float label_width = ImGui::GetContentRegionAvail().x * 0.38F;
  bool has_changed = false;
  ImGuiListClipper clipper;
  for (clipper.Begin(static_cast<int>(rows_.size())); clipper.Step();) {
    for (int at = clipper.DisplayStart; at < clipper.DisplayEnd; ++at) {
      const auto [index, angle] = rows_[at];
      const Step& step = simulator.circuit().steps[index];
      auto half_turns = static_cast<float>(step.angles[angle] / std::numbers::pi);
      ImGui::PushID(at);
      ImGui::AlignTextToFramePadding();
      ImGui::TextColored(ImColor(index + 1 == done ? colours::current
                                 : index < done    ? colours::text
                                                   : colours::quiet),
                         "%s", angle == 0 ? simulator.circuit().describe(step).c_str() : "");
      ImGui::SameLine(label_width);
      ImGui::SetNextItemWidth(-4);
      if (ImGui::SliderFloat("##angle", &half_turns, -2, 2, "%.3f π", ImGuiSliderFlags_NoInput))
        has_changed |= simulator.set_angle(index, angle, half_turns * std::numbers::pi);
      ImGui::PopID();
    }
  }
  ImGui::PopStyleColor();
  ImGui::PopStyleVar();
  ImGui::PopFont();
  ImGui::EndChild();
  return has_changed;
}

}  // namespace examples::qview
