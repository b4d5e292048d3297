#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numbers>

#include "render/paint.h"
#include "views/theme.h"
#include "views/views.h"

namespace examples::qview {
namespace {

using std::numbers::pi;

void explain(const Snapshot& snapshot, std::int64_t place) {
  const auto [index, amplitude] = snapshot.read(std::clamp<std::int64_t>(place, 0, snapshot.places() - 1));
  ImGui::SetTooltip("%s\n%.4f %+.4fi\nprobability %.4g%%\nphase %.3f π", ket(index, snapshot.qubits).c_str(),
                    amplitude.real(), amplitude.imag(), 100 * std::norm(amplitude), std::arg(amplitude) / pi);
}

bool is_pointed_at(ImVec2 low, ImVec2 high) {
  return ImGui::IsWindowHovered() && ImGui::IsMouseHoveringRect(low, high);
}

void draw_legend(ImVec2 top_right) {
  const ImVec2 high = top_right + ImVec2(-16, -14);
  const ImVec2 low = high - ImVec2(140, 7);
  const auto half_turn = static_cast<float>(pi);
  ImGui::GetWindowDrawList()->AddImage(texture_of(Paint::wheel), low, high, {-half_turn, 0}, {half_turn, 1});
  draw_text(low + ImVec2(-8, 3), {1, 0.5}, "phase  −π", colours::quiet);
  draw_text(high + ImVec2(8, -4), {0, 0.5}, "π", colours::quiet);
}

}  // namespace

void show_bars(const Snapshot& snapshot) {
  ImDrawList& list = *ImGui::GetWindowDrawList();
  const ImVec2 low = ImGui::GetCursorScreenPos() + ImVec2(44, 8);
  const ImVec2 high = ImGui::GetCursorScreenPos() + ImGui::GetContentRegionAvail() - ImVec2(0, 20);
  draw_legend({high.x, low.y - 8});
  for (const float share : {0.0F, 0.25F, 0.5F, 0.75F, 1.0F}) {
    const float y = std::round(high.y - share * (high.y - low.y));
    list.AddLine({low.x, y}, {high.x, y}, share == 0 ? colours::line : colours::well);
    const float value = share * snapshot.leases.largest;
    draw_text({low.x - 8, y}, {1, 0.5}, fmt::format("{:.{}f}", value, snapshot.leases.largest < 0.1F ? 4 : 2),
              colours::quiet);
  }
  list.AddImage(texture_of(Paint::bars), low, high);

  const float width = (high.x - low.x) / static_cast<float>(snapshot.places());
  const float label_width = width_of(ket(0, snapshot.qubits), Font::small) + 12;
  const auto every =
      static_cast<std::int64_t>(std::bit_ceil(static_cast<unsigned>(std::ceil(label_width / width))));
  for (std::int64_t place = 0; place < snapshot.places(); place += every) {
    const float x = low.x + (static_cast<float>(place) + 0.5F) * width;
    list.AddLine({x, high.y}, {x, high.y + 4}, colours::line);
    const std::int64_t index = place * (snapshot.state.amplitudes.size() / snapshot.places());
    draw_text({every == 1 ? x : x - 2, high.y + 7}, {every == 1 ? 0.5F : 0, 0}, ket(index, snapshot.qubits),
              colours::quiet);
  }
  if (is_pointed_at(low, high))
    explain(snapshot, static_cast<std::int64_t>((ImGui::GetMousePos().x - low.x) / width));
}

void show_discs(const Snapshot& snapshot) {
  const int column_bits = static_cast<int>(std::bit_width<std::uint64_t>(snapshot.places())) / 2;
  const ImVec2 cells = {static_cast<float>(1 << column_bits),
                        static_cast<float>(snapshot.places() >> column_bits)};
  const ImVec2 room = ImGui::GetContentRegionAvail();
  const float cell = std::max(std::min(room.x / cells.x, room.y / cells.y), 1.0F);
  const ImVec2 size = {cell * cells.x, cell * cells.y};
  const ImVec2 low = ImGui::GetCursorScreenPos() + ImVec2((room.x - size.x) / 2, (room.y - size.y) / 2);
  ImGui::GetWindowDrawList()->AddImage(texture_of(Paint::discs), low, low + size, {0, 0}, cells,
                                       IM_COL32(column_bits, 0, 0, 255));
  if (!is_pointed_at(low, low + size)) return;
  const ImVec2 at = ImGui::GetMousePos() - low;
  explain(snapshot, (static_cast<int>(at.y / cell) << column_bits) + static_cast<int>(at.x / cell));
}

void show_outcomes(const Snapshot& snapshot) {
  constexpr float row = 22;
  const ImVec2 room = ImGui::GetContentRegionAvail();
  ImVec2 at = ImGui::GetCursorScreenPos();
  const float bottom = at.y + room.y;
  for (const auto& [index, probability] : snapshot.likeliest) {
    if (at.y + row > bottom + 3) break;
    const float share = probability / snapshot.likeliest[0].probability;
    ImGui::GetWindowDrawList()->AddRectFilled(at, at + ImVec2(room.x * share, row - 3),
                                              with_alpha(colours::accent, 48), 4);
    draw_text(at + ImVec2(8, row / 2 - 2), {0, 0.5}, ket(index, snapshot.qubits), colours::text);
    draw_text(at + ImVec2(room.x - 8, row / 2 - 2), {1, 0.5},
              fmt::format(fmt::runtime(probability < 1e-4F ? "{:.1e}%" : "{:.2f}%"), 100 * probability),
              colours::text);
    at.y += row;
  }
}

}  // namespace examples::qview
