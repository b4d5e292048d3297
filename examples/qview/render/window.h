#pragma once

#include <imgui.h>

#include <string>

#include "render/gpu.h"

struct GLFWwindow;

namespace examples::qview {

enum class Key { back, forward, first, last, play };

/// What a user did, beyond that which Dear ImGui is told.
struct Input {
  std::vector<Key> keys;
  std::string dropped_file;
};

/// A GLFW window, whose mouse drives Dear ImGui.
class Window {
 public:
  explicit Window(ImVec2 size);

  SurfaceSource surface_source() const;
  bool is_open() const;
  void set_title(const std::string& title) const;
  VkExtent2D pixels() const;
  /// Pixels for each of the interface's units.
  float scale() const;

  /// Starts a frame. With `may_sleep`, it first waits until something happens.
  Input poll(bool may_sleep);

 private:
  static Window& of(GLFWwindow* handle);
  void listen() const;

  GLFWwindow* handle_ = nullptr;
  Input input_;
  bool was_pressed_ = false;  ///< A click may begin and end between two frames.
  double time_ = 0;
  int restless_frames_ = 0;
  Cleanup cleanup_;
};

}  // namespace examples::qview
