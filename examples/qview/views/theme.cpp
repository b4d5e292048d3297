#include "views/theme.h"

#include <array>
#include <cfloat>
#include <cmath>
#include <filesystem>

namespace examples::qview {
namespace {

constexpr std::array<float, 3> font_sizes = {15, 12.5, 22};

void add_fonts(float scale) {
  // Latin, Greek, Cyrillic, punctuation, a few mathematical signs, and the angle brackets.
  static constexpr std::array<ImWchar, 11> ranges = {0x20,   0x17F,  0x391,  0x45F,  0x2010, 0x2033,
                                                     0x2212, 0x221A, 0x27E8, 0x27E9, 0};
  ImGuiIO& io = ImGui::GetIO();
  io.FontGlobalScale = 1 / scale;
  for (const float size : font_sizes) {
    if (std::filesystem::exists(QVIEW_FONT)) {
      io.Fonts->AddFontFromFileTTF(QVIEW_FONT, size * scale, nullptr, ranges.data());
    } else {
      io.Fonts->AddFontDefault();
    }
  }
}

}  // namespace

Theme::Theme(float scale) {
  ImGui::CreateContext();
  ImGui::GetIO().IniFilename = nullptr;
  add_fonts(scale);
  ImGuiStyle& style = ImGui::GetStyle();
  style.WindowPadding = {14, 12};
  style.FramePadding = {12, 5};
  style.ItemSpacing = {10, 10};
  style.ChildRounding = 10;
  style.FrameRounding = style.GrabRounding = style.PopupRounding = 6;
  style.WindowBorderSize = 0;
  style.ScrollbarSize = 10;
  const auto paint = [&](ImU32 colour, std::initializer_list<ImGuiCol> parts) {
    for (const ImGuiCol part : parts) style.Colors[part] = ImGui::ColorConvertU32ToFloat4(colour);
  };
  paint(colours::page, {ImGuiCol_WindowBg, ImGuiCol_PopupBg});
  paint(colours::card, {ImGuiCol_ChildBg, ImGuiCol_ScrollbarBg});
  paint(colours::well, {ImGuiCol_FrameBg, ImGuiCol_Button, ImGuiCol_Border});
  paint(colours::line, {ImGuiCol_FrameBgHovered, ImGuiCol_FrameBgActive, ImGuiCol_ButtonHovered,
                        ImGuiCol_ButtonActive, ImGuiCol_ScrollbarGrab});
  paint(colours::quiet, {ImGuiCol_TextDisabled});
  paint(colours::text, {ImGuiCol_Text});
  paint(with_alpha(colours::accent, 170), {ImGuiCol_SliderGrab, ImGuiCol_SliderGrabActive});
}

ImFont* font_for(Font font) { return ImGui::GetIO().Fonts->Fonts[static_cast<int>(font)]; }

float width_of(const std::string& text, Font font) {
  return font_for(font)->CalcTextSizeA(font_sizes[static_cast<int>(font)], FLT_MAX, 0, text.c_str()).x;
}

void draw_text(ImVec2 at, ImVec2 anchor, const std::string& text, ImU32 colour, Font font) {
  const float size = font_sizes[static_cast<int>(font)];
  const ImVec2 corner = {std::round(at.x - anchor.x * width_of(text, font)),
                         std::round(at.y - anchor.y * size)};
  ImGui::GetWindowDrawList()->AddText(font_for(font), size, corner, colour, text.c_str());
}

Card::Card(const char* title, const std::string& remark, ImVec2 size) {
  ImGui::BeginChild(title, size, true, ImGuiWindowFlags_NoScrollbar | ImGuiWindowFlags_NoScrollWithMouse);
  const ImVec2 corner = ImGui::GetCursorScreenPos();
  draw_text(corner + ImVec2(width_of(title, Font::plain) + 12, 2), {0, 0}, remark, colours::quiet);
  ImGui::TextUnformatted(title);
}

}  // namespace examples::qview
