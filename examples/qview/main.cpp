// A workbench for quantum circuits. Raddle simulates on the renderer's own Vulkan device, and the shaders
// read its tensors where they are.

#include <fmt/format.h>
#include <raddle/complex.h>
#include <stb_image_write.h>

#include <algorithm>
#include <filesystem>

#include "built_in.h"
#include "float_file.h"
#include "options.h"
#include "program.h"
#include "qasm/parser.h"
#include "render/swapchain.h"
#include "views/theme.h"
#include "workbench.h"

namespace examples::qview {
namespace {

constexpr VkExtent2D first_extent = {1440, 900};
const ImVec2 first_size = {first_extent.width, first_extent.height};

Circuit circuit_for(const Options& options) {
  if (options.file) return read_circuit(*options.file);
  const BuiltIn& chosen = *std::ranges::find(built_in_circuits, options.example, &BuiltIn::name);
  return parse_circuit(chosen.title, chosen.source);
}

void write_screenshot(const Gpu& gpu, Workbench& workbench, const std::string& path) {
  Canvas canvas(gpu);
  ImGui::GetIO().DisplaySize = first_size;
  // The layout follows the contents a frame or two late.
  for (int frame = 0; frame < 3; ++frame) workbench.frame({});
  const ImDrawData& frame = workbench.frame({});
  const std::span<const std::byte> pixels =
      canvas.draw_to_host(frame, workbench.snapshot().leases, first_extent);
  std::ofstream file(path, std::ios::binary);
  const auto append = [](void* to, void* bytes, int count) {
    static_cast<std::ofstream*>(to)->write(static_cast<const char*>(bytes), count);
  };
  if (stbi_write_png_to_func(append, &file, first_extent.width, first_extent.height, 4, pixels.data(), 0) ==
          0 ||
      !file.flush())
    fail(path, ": cannot write the screenshot there");
}

void write_results(const Gpu& gpu, Workbench& workbench, const Options& options,
                   const std::vector<std::string>& qubit_names) {
  const Snapshot& snapshot = workbench.snapshot();
  if (options.state) FloatFile(*options.state, "state").add(rd::view_as_real(snapshot.state.amplitudes));
  for (int qubit = 0; options.prints_spheres && qubit < snapshot.qubits; ++qubit) {
    const auto [x, y, z] = snapshot.spheres[qubit];
    print(fmt::format("{} {:.6f} {:.6f} {:.6f}\n", qubit_names[qubit], x, y, z));
  }
  if (options.screenshot) write_screenshot(gpu, workbench, *options.screenshot);
}

void interact(const Gpu& gpu, Workbench& workbench, Window& window) {
  Canvas canvas(gpu);
  Swapchain swapchain(gpu);
  std::string title;
  for (bool is_drawn = false; window.is_open();) {
    const Input input = window.poll(is_drawn && !workbench.is_playing());
    const VkExtent2D extent = window.pixels();
    const ImDrawData& frame = workbench.frame(input);
    is_drawn = extent.width == 0 || extent.height == 0 ||
               swapchain.show(canvas, frame, workbench.snapshot().leases, extent);
    if (workbench.title() != title) window.set_title(title = workbench.title());
  }
}

void run(const Options& options) {
  Circuit circuit = circuit_for(options);
  const int steps = options.step.value_or(circuit.length_unmeasured());
  if (steps < 0 || steps > circuit.length())
    fail("--step must be from 0 to ", circuit.length(), " for this circuit");
  for (const auto& output : {options.screenshot, options.state}) {
    if (std::error_code absent;
        output && options.file && std::filesystem::equivalent(*output, *options.file, absent))
      fail(*output, ": writing there would lose the circuit");
  }
  const std::vector<std::string> qubit_names = circuit.qubit_names;

  std::optional<Window> window;
  if (options.wants_window()) window.emplace(first_size);
  const Gpu gpu(window ? std::optional(window->surface_source()) : std::nullopt);
  const Theme theme(window ? window->scale() : 1);
  Workbench workbench(gpu, std::move(circuit), options.seed);
  workbench.go_to(steps);
  window ? interact(gpu, workbench, *window) : write_results(gpu, workbench, options, qubit_names);
}

}  // namespace
}  // namespace examples::qview

int main(int count, char** arguments) {
  return examples::run_program("qview", [&] {
    if (const auto options = examples::qview::parse_options(count, arguments)) examples::qview::run(*options);
  });
}
