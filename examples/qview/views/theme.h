#pragma once

#include <imgui.h>

#include <string>

namespace examples::qview {

namespace colours {
inline constexpr ImU32 page = IM_COL32(13, 16, 23, 255);
inline constexpr ImU32 card = IM_COL32(22, 27, 38, 255);
inline constexpr ImU32 well = IM_COL32(35, 42, 58, 255);
inline constexpr ImU32 line = IM_COL32(66, 77, 102, 255);
inline constexpr ImU32 quiet = IM_COL32(139, 150, 173, 255);
inline constexpr ImU32 text = IM_COL32(226, 232, 244, 255);
inline constexpr ImU32 accent = IM_COL32(118, 169, 255, 255);
inline constexpr ImU32 angle = IM_COL32(197, 154, 255, 255);
inline constexpr ImU32 defined = IM_COL32(94, 208, 180, 255);
inline constexpr ImU32 current = IM_COL32(255, 196, 102, 255);
}  // namespace colours

inline ImVec2 operator+(ImVec2 a, ImVec2 b) { return {a.x + b.x, a.y + b.y}; }
inline ImVec2 operator-(ImVec2 a, ImVec2 b) { return {a.x - b.x, a.y - b.y}; }

inline ImU32 with_alpha(ImU32 colour, int alpha) {
  return (colour & ~IM_COL32_A_MASK) | static_cast<ImU32>(alpha) << IM_COL32_A_SHIFT;
}

/// Dear ImGui's context, with the workbench's fonts and colours.
class Theme {
 public:
  /// `scale` is the pixels for each unit.
  explicit Theme(float scale);
  Theme(const Theme&) = delete;
  Theme& operator=(const Theme&) = delete;
  ~Theme() { ImGui::DestroyContext(); }
};

enum class Font { plain, small, title };

ImFont* font_for(Font font);
float width_of(const std::string& text, Font font);
/// `anchor` runs from {0, 0}, the text's top left corner, to {1, 1}.
void draw_text(ImVec2 at, ImVec2 anchor, const std::string& text, ImU32 colour, Font font = Font::small);

/// A titled panel, for as long as it lives.
class Card {
 public:
  Card(const char* title, const std::string& remark, ImVec2 size);
  Card(const Card&) = delete;
  Card& operator=(const Card&) = delete;
  ~Card() { ImGui::EndChild(); }
};

}  // namespace examples::qview
