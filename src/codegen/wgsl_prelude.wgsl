// What emitted WGSL statements call. A shader gets only the functions that it needs, so in all the prelude's
// files a function calls only earlier ones, and ends with a brace on a line of its own.

// A float whose value the compiler cannot know.
fn rd_hidden(bits: u32) -> f32 {
  return bitcast<f32>(bits ^ arguments[0].x);
}

// Keeps the compiler from merging the arithmetic that gave x with the arithmetic that uses it.
fn rd_rounded(x: f32) -> f32 {
  return rd_hidden(bitcast<u32>(x));
}

// The same, but the compiler cannot match it with rd_rounded(x) either. It would take x - x for 0, even of NaN.
fn rd_apart(x: f32) -> f32 {
  return bitcast<f32>(bitcast<u32>(x) + arguments[0].x);
}

fn rd_is_number(x: f32) -> bool {
  if rd_compares_nan { return abs(x) <= rd_hidden(0x7f800000u); }
  return (bitcast<u32>(x) & 0x7fffffffu) <= 0x7f800000u;
}

fn rd_minimum(a: f32, b: f32) -> f32 {
  return select(b, a, ((a < b) & (rd_compares_nan || rd_is_number(b))) | !rd_is_number(a));
}

fn rd_maximum(a: f32, b: f32) -> f32 {
  return select(b, a, ((a > b) & (rd_compares_nan || rd_is_number(b))) | !rd_is_number(a));
}

fn rd_to_int32(x: f32) -> i32 {
  let inside = i32(clamp(x, -2147483648.0, 2147483520.0));
  return select(0i, select(inside, 0x7fffffffi, x >= 2147483648.0), rd_is_number(x));
}

fn rd_to_uint32(x: f32) -> u32 {
  let inside = u32(clamp(x, 0.0, 4294967040.0));
  return select(0u, select(inside, 0xffffffffu, x >= 4294967296.0), rd_is_number(x));
}

fn rd_from_bfloat16(bits: u32) -> f32 {
  return bitcast<f32>(bits << 16u);
}

// The result is in the high half.
fn rd_round_bfloat16(x: f32) -> u32 {
  let bits = bitcast<u32>(x);
  return select(0x7fc00000u, bits + 0x7fffu + extractBits(bits, 16u, 1u), rd_is_number(x));
}

fn rd_to_bfloat16(x: f32) -> u32 {
  return rd_round_bfloat16(x) >> 16u;
}

fn rd_to_bfloat16_pair(a: f32, b: f32) -> u32 {
  return rd_to_bfloat16(a) | (rd_round_bfloat16(b) & 0xffff0000u);
}

fn rd_from_float16(bits: u32) -> f32 {
  return unpack2x16float(bits).x;
}

// Hiding the bits keeps a rounding that is widened again from being dropped.
fn rd_to_float16_pair(a: f32, b: f32) -> u32 {
  return pack2x16float(vec2(a, b)) ^ arguments[0].x;
}

fn rd_to_float16(x: f32) -> u32 {
  return rd_to_float16_pair(x, 0.0);
}
