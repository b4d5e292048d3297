#version 450

const int font = 1, bars = 2, discs = 3, wheel = 4;
const float pi = 3.14159265;

layout(push_constant) uniform Frame {
  vec2 size;
  ivec2 atlas_size;
  int paint;
  float largest;
} frame;

layout(binding = 0) readonly buffer Atlas { uint coverage[]; };
// These two are Raddle's own buffers.
layout(binding = 1) readonly buffer State { vec2 amplitudes[]; };
layout(binding = 2) readonly buffer Shown { int shown[]; };

layout(location = 0) in vec2 uv;
layout(location = 1) in vec4 tint;
layout(location = 0) out vec4 colour;

float texel(ivec2 at) {
  at = clamp(at, ivec2(0), frame.atlas_size - 1);
  int index = at.y * frame.atlas_size.x + at.x;
  return unpackUnorm4x8(coverage[index / 4])[index % 4];
}

float glyph() {
  vec2 at = uv * frame.atlas_size - 0.5;
  ivec2 low = ivec2(floor(at));
  vec2 part = at - low;
  return mix(mix(texel(low), texel(low + ivec2(1, 0)), part.x),
             mix(texel(low + ivec2(0, 1)), texel(low + ivec2(1, 1)), part.x), part.y);
}

// A circle of hues of one lightness, in the Oklab colour space.
vec3 hue_of(vec2 amplitude) {
  float hue = (amplitude == vec2(0) ? 0 : atan(amplitude.y, amplitude.x)) + 1.3 * pi;
  vec3 cones = mat3(1, 1, 1, 0.39634, -0.10556, -0.08948, 0.21580, -0.06385, -1.29149) *
               vec3(0.76, 0.14 * cos(hue), 0.14 * sin(hue));
  vec3 linear = mat3(4.07674, -1.26844, -0.00420, -3.30771, 2.60976, -0.70342, 0.23097, -0.34132, 1.70761) *
                (cones * cones * cones);
  return pow(clamp(linear, 0, 1), vec3(1 / 2.2));
}

// The share of a pixel that lies inside an edge so many pixels away.
float inside(float pixels) { return clamp(pixels + 0.5, 0, 1); }

vec2 amplitude_at(int place) { return amplitudes[shown[clamp(place, 0, shown.length() - 1)]] / frame.largest; }

vec4 bar(vec2 pixels) {
  float width = pixels.x / shown.length();
  float along = uv.x * shown.length();
  vec2 amplitude = amplitude_at(int(along));
  // Where bars are thinner than a pixel, the tallest is seen.
  for (int next = 1; next < ceil(1 / width); ++next) {
    vec2 other = amplitude_at(int(along) + next);
    if (length(other) > length(amplitude)) amplitude = other;
  }
  float height = length(amplitude) * pixels.y;
  float above = (1 - uv.y) * pixels.y;
  float sides = width < 4 ? 1 : inside((0.39 - abs(fract(along) - 0.5)) * width);
  return vec4(hue_of(amplitude), sides * inside(height - above) * mix(0.55, 1, min(above / max(height, 1), 1)));
}

// The uv count cells, and the tint's red tells how many bits a row spans.
vec4 disc(float cell_pixels) {
  vec2 amplitude = amplitude_at((int(uv.y) << int(round(tint.r * 255))) + int(uv.x));
  vec2 at = (fract(uv) - 0.5) * vec2(1, -1) * cell_pixels;
  float rim = 0.45 * cell_pixels;
  float radius = length(amplitude) * rim;
  float filled = inside(radius - length(at)) * min(radius, 1);
  vec2 tip = amplitude * rim;
  float off_needle = length(at - tip * clamp(dot(at, tip) / max(dot(tip, tip), 1e-6), 0, 1));
  float needle = radius < 5 ? 0 : inside(0.03 * cell_pixels - off_needle);
  vec3 face = mix(hue_of(amplitude), vec3(0.06, 0.07, 0.1), 0.85 * needle);
  return mix(vec4(1, 1, 1, 0.045 * inside(rim - length(at))), vec4(face, 1), filled);
}

void main() {
  vec2 pixels = 1 / abs(vec2(dFdx(uv.x), dFdy(uv.y)));
  switch (frame.paint) {
    case bars: colour = bar(pixels); break;
    case discs: colour = disc(pixels.x); break;
    case wheel: colour = vec4(hue_of(vec2(cos(uv.x), sin(uv.x))), 1); break;
    default: colour = vec4(tint.rgb, tint.a * glyph());
  }
}
