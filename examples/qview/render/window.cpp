#include "render/window.h"

#include <GLFW/glfw3.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace examples::qview {
namespace {

/// Dear ImGui's layout takes a few frames to follow an event.
constexpr int frames_to_settle = 3;

[[noreturn]] void fail_to_open() {
  const char* cause = nullptr;
  glfwGetError(&cause);
  fail("cannot open a window (", cause != nullptr ? cause : "no reason given",
       "). --screenshot FILE.png needs no display.");
}

}  // namespace

Window::Window(ImVec2 size) : restless_frames_(frames_to_settle) {
  if (glfwInit() != GLFW_TRUE) fail_to_open();
  cleanup_.add(glfwTerminate);
  glfwWindowHint(GLFW_CLIENT_API, GLFW_NO_API);
  glfwWindowHint(GLFW_SCALE_TO_MONITOR, GLFW_TRUE);
  handle_ = glfwCreateWindow(static_cast<int>(size.x), static_cast<int>(size.y), "qview", nullptr, nullptr);
  if (handle_ == nullptr) fail_to_open();
  glfwSetWindowSizeLimits(handle_, 960, 640, GLFW_DONT_CARE, GLFW_DONT_CARE);
  glfwSetWindowUserPointer(handle_, this);
  listen();
}

Window& Window::of(GLFWwindow* handle) { return *static_cast<Window*>(glfwGetWindowUserPointer(handle)); }

void Window::listen() const {
  glfwSetMouseButtonCallback(handle_, [](GLFWwindow* handle, int button, int action, int) {
    if (button == GLFW_MOUSE_BUTTON_LEFT && action == GLFW_PRESS) of(handle).was_pressed_ = true;
  });
  glfwSetScrollCallback(handle_, [](GLFWwindow*, double across, double down) {
    ImGui::GetIO().MouseWheelH += static_cast<float>(across);
    ImGui::GetIO().MouseWheel += static_cast<float>(down);
  });
  glfwSetDropCallback(handle_, [](GLFWwindow* handle, int, const char** paths) {
    of(handle).input_.dropped_file = paths[0];
  });
  glfwSetKeyCallback(handle_, [](GLFWwindow* handle, int key, int, int action, int) {
    static const std::map<int, Key> keys = {{GLFW_KEY_LEFT, Key::back},
                                            {GLFW_KEY_RIGHT, Key::forward},
                                            {GLFW_KEY_HOME, Key::first},
                                            {GLFW_KEY_END, Key::last},
                                            {GLFW_KEY_SPACE, Key::play}};
    if (action == GLFW_RELEASE) return;
    if (key == GLFW_KEY_ESCAPE) glfwSetWindowShouldClose(handle, GLFW_TRUE);
    if (keys.contains(key)) of(handle).input_.keys.push_back(keys.at(key));
  });
}

SurfaceSource Window::surface_source() const {
  std::uint32_t count = 0;
  const char** extensions = glfwGetRequiredInstanceExtensions(&count);
  if (extensions == nullptr) check(VK_ERROR_INCOMPATIBLE_DRIVER, "start");
  return {{extensions, count}, [this](VkInstance instance) {
            VkSurfaceKHR surface = {};
            check(glfwCreateWindowSurface(instance, handle_, nullptr, &surface), "draw in the window");
            return surface;
          }};
}

bool Window::is_open() const { return glfwWindowShouldClose(handle_) == GLFW_FALSE; }

void Window::set_title(const std::string& title) const { glfwSetWindowTitle(handle_, title.c_str()); }

VkExtent2D Window::pixels() const {
  int width = 0;
  int height = 0;
  glfwGetFramebufferSize(handle_, &width, &height);
  return {static_cast<std::uint32_t>(width), static_cast<std::uint32_t>(height)};
}

float Window::scale() const {
  float scale = 1;
  glfwGetWindowContentScale(handle_, &scale, nullptr);
  return std::max(scale, 1.0F);
}

Input Window::poll(bool may_sleep) {
  if (may_sleep && restless_frames_ == 0) {
    glfwWaitEvents();
    restless_frames_ = frames_to_settle;
  } else {
    glfwPollEvents();
    restless_frames_ = std::max(restless_frames_ - 1, 0);
  }
  ImGuiIO& io = ImGui::GetIO();
  const double before = std::exchange(time_, glfwGetTime());
  io.DeltaTime = static_cast<float>(std::clamp(time_ - before, 1e-4, 0.1));
  io.DisplaySize = {static_cast<float>(pixels().width) / scale(),
                    static_cast<float>(pixels().height) / scale()};

  int width = 0;
  double x = 0;
  double y = 0;
  glfwGetWindowSize(handle_, &width, nullptr);
  glfwGetCursorPos(handle_, &x, &y);
  const double units = io.DisplaySize.x / std::max(width, 1);
  const ImVec2 mouse = {static_cast<float>(std::floor(x * units)), static_cast<float>(std::floor(y * units))};
  const bool is_down =
      std::exchange(was_pressed_, false) || glfwGetMouseButton(handle_, GLFW_MOUSE_BUTTON_LEFT) == GLFW_PRESS;
  if (is_down != io.MouseDown[0] || !input_.keys.empty() || mouse.x != io.MousePos.x ||
      mouse.y != io.MousePos.y)
    restless_frames_ = frames_to_settle;
  io.MousePos = mouse;
  io.MouseDown[0] = is_down;
  return std::exchange(input_, {});
}

}  // namespace examples::qview
