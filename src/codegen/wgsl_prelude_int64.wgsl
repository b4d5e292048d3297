// 64-bit integers as pairs of words, the low one first.

fn rd_extend(x: i32) -> vec2<u32> {
  return bitcast<vec2<u32>>(vec2(x, x >> 31u));
}

fn rd_add_uint64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  let low = a.x + b.x;
  return vec2(low, a.y + b.y + u32(low < a.x));
}

fn rd_subtract_uint64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return vec2(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn rd_negate_if(x: vec2<u32>, negates: bool) -> vec2<u32> {
  return select(x, rd_subtract_uint64(vec2(0u), x), negates);
}

fn rd_is_negative(x: vec2<u32>) -> bool {
  return x.y >= 0x80000000u;
}

fn rd_magnitude(x: vec2<u32>) -> vec2<u32> {
  return rd_negate_if(x, rd_is_negative(x));
}

fn rd_multiply_wide(a: u32, b: u32) -> vec2<u32> {
  let first = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
  let second = (a & 0xffffu) * (b >> 16u) + (first & 0xffffu);
  return vec2(a * b, (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u));
}

fn rd_multiply_uint64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return rd_multiply_wide(a.x, b.x) + vec2(0u, a.x * b.y + a.y * b.x);
}

fn rd_less_uint64(a: vec2<u32>, b: vec2<u32>) -> bool {
  return select(a.y < b.y, a.x < b.x, a.y == b.y);
}

fn rd_less_int64(a: vec2<u32>, b: vec2<u32>) -> bool {
  return select(bitcast<i32>(a.y) < bitcast<i32>(b.y), a.x < b.x, a.y == b.y);
}

fn rd_less_equal_uint64(a: vec2<u32>, b: vec2<u32>) -> bool {
  return !rd_less_uint64(b, a);
}

fn rd_less_equal_int64(a: vec2<u32>, b: vec2<u32>) -> bool {
  return !rd_less_int64(b, a);
}

fn rd_minimum_uint64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return select(b, a, rd_less_uint64(a, b));
}

fn rd_minimum_int64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return select(b, a, rd_less_int64(a, b));
}

fn rd_maximum_uint64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return select(a, b, rd_less_uint64(a, b));
}

fn rd_maximum_int64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return select(a, b, rd_less_int64(a, b));
}

// The bits that cross between the words take two shifts, since one of 32 would move nothing.
fn rd_shift_left_uint64(x: vec2<u32>, count: vec2<u32>) -> vec2<u32> {
  let by = count.x & 31u;
  let moved = vec2(x.x << by, (x.y << by) | ((x.x >> 1u) >> (31u - by)));
  return select(moved, vec2(0u, moved.x), count.x >= 32u);
}

fn rd_shift_right_uint64(x: vec2<u32>, count: vec2<u32>) -> vec2<u32> {
  let by = count.x & 31u;
  let moved = vec2((x.x >> by) | ((x.y << 1u) << (31u - by)), x.y >> by);
  return select(moved, vec2(moved.y, 0u), count.x >= 32u);
}

fn rd_shift_right_int64(x: vec2<u32>, count: vec2<u32>) -> vec2<u32> {
  let signs = vec2(0u - (x.y >> 31u));
  return rd_shift_right_uint64(x ^ signs, count) ^ signs;
}

fn rd_leading_zeros(x: vec2<u32>) -> u32 {
  return select(countLeadingZeros(x.y), 32u + countLeadingZeros(x.x), x.y == 0u);
}

// The quotient and then the remainder. Long division takes a step for each bit of the quotient.
fn rd_long_division(a: vec2<u32>, b: vec2<u32>) -> vec4<u32> {
  if (a.y | b.y) == 0u { return vec4(a.x / b.x, 0u, a.x % b.x, 0u); }
  var quotient = vec2(0u);
  var rest = a;
  for (var bit = i32(rd_leading_zeros(b)) - i32(rd_leading_zeros(a)); bit >= 0; bit--) {
    let multiple = rd_shift_left_uint64(b, vec2(u32(bit), 0u));
    let fits = !rd_less_uint64(rest, multiple);
    rest = select(rest, rd_subtract_uint64(rest, multiple), fits);
    quotient = rd_add_uint64(quotient, quotient) | vec2(u32(fits), 0u);
  }
  return vec4(quotient, rest);
}

fn rd_divide_uint64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return rd_long_division(a, b).xy;
}

fn rd_modulo_uint64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return rd_long_division(a, b).zw;
}

fn rd_divide_int64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return rd_negate_if(rd_divide_uint64(rd_magnitude(a), rd_magnitude(b)), rd_is_negative(a ^ b));
}

fn rd_modulo_int64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return rd_negate_if(rd_modulo_uint64(rd_magnitude(a), rd_magnitude(b)), rd_is_negative(a));
}

// Rounds once: of the bits below the leading 32, only whether any is set matters.
fn rd_from_uint64(x: vec2<u32>) -> f32 {
  let zeros = countLeadingZeros(x.y);
  let top = rd_shift_left_uint64(x, vec2(zeros, 0u));
  return f32(top.y | u32(top.x != 0u)) * bitcast<f32>((159u - zeros) << 23u);
}

fn rd_from_int64(x: vec2<u32>) -> f32 {
  return bitcast<f32>(bitcast<u32>(rd_from_uint64(rd_magnitude(x))) | (x.y & 0x80000000u));
}

fn rd_to_uint64(x: f32) -> vec2<u32> {
  let high = rd_to_uint32(x * 0x1p-32f);
  return vec2(select(rd_to_uint32(x - f32(high) * 0x1p32f), high, high == 0xffffffffu), high);
}

fn rd_to_int64(x: f32) -> vec2<u32> {
  let limit = select(vec2(0xffffffffu, 0x7fffffffu), vec2(0u, 0x80000000u), x < 0.0);
  return rd_negate_if(rd_minimum_uint64(rd_to_uint64(abs(x)), limit), x < 0.0);
}
