#pragma once

#include <imgui.h>

#include <cstdint>

namespace examples::qview {

/// What fills a rectangle of Dear ImGui's, in place of a texture. paint.frag has the same numbers.
enum class Paint : std::uintptr_t { font = 1, bars, discs, wheel };

// It is a pointer in older releases, and an integer in newer ones.
inline ImTextureID texture_of(Paint paint) { return (ImTextureID) static_cast<std::uintptr_t>(paint); }

/// The bars and the discs show at most so many amplitudes: the largest of each run of neighbours.
inline constexpr std::int64_t most_shown = 1024;

}  // namespace examples::qview
