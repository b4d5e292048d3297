#version 450

layout(push_constant) uniform Frame { vec2 size; } frame;

layout(location = 0) in vec2 position;
layout(location = 1) in vec2 corner_uv;
layout(location = 2) in vec4 corner_tint;
layout(location = 0) out vec2 uv;
layout(location = 1) out vec4 tint;

void main() {
  uv = corner_uv;
  tint = corner_tint;
  gl_Position = vec4(2 * position / frame.size - 1, 0, 1);
}
