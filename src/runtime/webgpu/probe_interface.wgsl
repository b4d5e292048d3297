// What all the probes start with.

@group(0) @binding(0) var<uniform> zeros: vec4<u32>;
@group(0) @binding(1) var<storage, read_write> answers: array<u32>;

// A float whose value the compiler cannot know.
fn hidden(bits: u32) -> f32 {
  return bitcast<f32>(bits ^ zeros.x);
}
