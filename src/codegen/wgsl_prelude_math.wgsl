// WGSL promises little for its own functions: sin only within [-pi, pi], exp to 3 + 2|x| units in the last
// place, nothing for infinities. These are good to a few units everywhere, whether or not `fma` rounds once.

// A GPU divides by way of an approximate reciprocal, so that even x / x need not be 1. The exact remainder
// corrects that, except for the zeros and infinities, which fail the comparison.
fn rd_divide(top: f32, bottom: f32) -> f32 {
  if !rd_fuses_multiply_add { return top / rd_apart(bottom); }
  // The reciprocal of a huge divisor would be flushed to zero.
  let factor = select(1.0, 0x1p-60f, abs(bottom) > 0x1p97f);
  let a = rd_rounded(top * factor);
  let b = rd_apart(bottom * factor);
  let rough = a / b;
  let rest = fma(-rough, b, a);
  return select(rough, fma(rest, 1.0 / b, rough), abs(rest * (1.0 / b)) < abs(rough));
}

fn rd_sqrt(x: f32) -> f32 {
  let rough = sqrt(x);
  if !rd_fuses_multiply_add { return rough; }
  let step = fma(-rough, rough, x) * (0.5 / rough);
  return select(rough, rough + step, abs(step) < rough);
}

// The leading `count` bits of x. Products of such parts are exact.
fn rd_leading_bits(x: f32, count: u32) -> f32 {
  return bitcast<f32>(bitcast<u32>(x) & (0xffffffffu << (24u - count)));
}

// x * 2^power for |power| <= 252. Two steps reach subnormal results and infinity.
fn rd_scale(x: f32, power: i32) -> f32 {
  let half = power >> 1u;
  return rd_rounded(x * bitcast<f32>((half + 127) << 23u)) * bitcast<f32>((power - half + 127) << 23u);
}

fn rd_exp2(x: f32) -> f32 {
  return exp2(x);
}

// 2^power * e^rest, where the power is exact and the rest is tiny.
fn rd_exp(x: f32) -> f32 {
  let power = rd_leading_bits(x * 1.442695041, 14u);
  let rest = select(0.0, fma(power, 0x1.bd0106p-13f, fma(power, -0x1.63p-1f, x)), abs(x) < 128.0);
  let factor = fma(fma(fma(rest, 0.166666667, 0.5), rest, 1.0), rest, 1.0);
  let is_tiny = rd_keeps_subnormals && x < -64.0;
  return exp2(select(power, power + 64.0, is_tiny)) * select(factor, factor * 0x1p-64f, is_tiny);
}

fn rd_tanh(x: f32) -> f32 {
  let s = x * x;
  // (tanh(x) / x - 1) / x^2 for |x| <= 5 / 8, fitted by least squares.
  let series = fma(fma(fma(fma(-0.00569193577, s, 0.0206262488), s, -0.0537353046), s, 0.133313805), s, -0.333332807);
  let far = fma(-2.0, 1.0 / (exp2(x * 2.885390082) + 1.0), 1.0);
  return select(far, x * fma(s, series, 1.0), abs(x) < 0.625);
}

// Splits a large x >= 0 into quarter turns and a rest, as `rd_sinusoid` does. Only 96 bits of 2 / pi matter: the
// earlier ones give whole turns, and the later ones too little to count.
fn rd_reduce_far(x: f32) -> vec2<f32> {
  var two_over_pi = array(0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u,
                          0xfe5163abu);
  let first = (bitcast<u32>(x) >> 23u) - 120u;
  let at = first >> 5u;
  let by = first & 31u;
  let upper = vec3(two_over_pi[at], two_over_pi[at + 1u], two_over_pi[at + 2u]);
  let lower = vec3(upper.yz, two_over_pi[at + 3u]);
  let window = (upper << vec3(by)) | ((lower >> vec3(1u)) >> vec3(31u - by));
  let mantissa = (bitcast<u32>(x) & 0x7fffffu) | 0x800000u;
  let turns = rd_add_uint64(rd_multiply_wide(mantissa, window.y),
                            vec2(rd_multiply_wide(mantissa, window.z).y, mantissa * window.x));
  let fraction = rd_from_int64(rd_shift_left_uint64(turns, vec2(2u, 0u)));
  return vec2(f32((turns.y + 0x20000000u) >> 30u), fraction * 0x1.921fb6p-64f);
}

// sin(x + quarters * pi / 2) for x >= 0.
fn rd_sinusoid(x: f32, quarters: u32) -> f32 {
  var whole = round(x * 0.636619772);
  // Each part of pi / 2 but the last has 12 bits.
  var r = rd_rounded(fma(whole, -0x1.922p0f, x));
  r = rd_rounded(fma(whole, 0x1.2aep-18f, r));
  r = rd_rounded(fma(whole, 0x1.deap-31f, r));
  r = fma(whole, -0x1.184698p-44f, r);
  if x >= 4096.0 {
    let reduced = rd_reduce_far(x);
    whole = reduced.x;
    r = reduced.y;
  }
  let quadrant = u32(whole) + quarters;
  let s = r * r;
  let sine = fma(r * s, fma(fma(fma(1.0 / 362880, s, -1.0 / 5040), s, 1.0 / 120), s, -1.0 / 6), r);
  let cosine = fma(fma(fma(fma(fma(-1.0 / 3628800, s, 1.0 / 40320), s, -1.0 / 720), s, 1.0 / 24), s, -0.5), s, 1.0);
  let bits = bitcast<u32>(select(sine, cosine, (quadrant & 1u) == 1u)) ^ ((quadrant & 2u) << 30u);
  return bitcast<f32>(select(0x7fc00000u, bits, bitcast<u32>(x) < 0x7f800000u));
}

fn rd_sin(x: f32) -> f32 {
  return bitcast<f32>(bitcast<u32>(rd_sinusoid(abs(x), 0u)) ^ (bitcast<u32>(x) & 0x80000000u));
}

fn rd_cos(x: f32) -> f32 {
  return rd_sinusoid(abs(x), 1u);
}

// The bits of a finite float above 0 as a mantissa of 24 bits, and the power of two that scales it.
fn rd_unpack(bits: u32) -> vec2<i32> {
  let shift = max(countLeadingZeros(bits), 8u) - 8u;
  let mantissa = ((bits << shift) & 0x7fffffu) | 0x800000u;
  return vec2(i32(mantissa), i32(max(bits >> 23u, 1u)) - i32(shift) - 150);
}

// Exact, by long division of the mantissas.
fn rd_modulo(a: f32, b: f32) -> f32 {
  let top = bitcast<u32>(a) & 0x7fffffffu;
  let bottom = bitcast<u32>(b) & 0x7fffffffu;
  if top >= 0x7f800000u || bottom > 0x7f800000u || bottom == 0u { return rd_hidden(0x7fc00000u); }
  if top < bottom { return a; }
  let dividend = rd_unpack(top);
  let divisor = rd_unpack(bottom);
  var rest = u32(dividend.x) % u32(divisor.x);
  for (var left = dividend.y - divisor.y; left > 0; left -= 8) {
    rest = (rest << u32(min(left, 8))) % u32(divisor.x);
  }
  return bitcast<f32>(bitcast<u32>(rd_scale(f32(rest), divisor.y)) | (bitcast<u32>(a) & 0x80000000u));
}

// log2 of a finite float above 0, as 12 leading bits and the rest. A power multiplies its error by up to 128.
fn rd_wide_log2(bits: u32) -> vec2<f32> {
  let parts = rd_unpack(bits);
  let is_high = parts.x > 0xb504f3;
  let whole = f32(parts.y + 23 + i32(is_high));
  let f = f32(parts.x) * select(0x1p-23f, 0x1p-24f, is_high);
  // log(f) = 2 atanh(s) for s = (f - 1) / (f + 1).
  let above = rd_rounded(f - 1.0);
  let below = rd_leading_bits(f + 1.0, 12u);
  let below_rest = f - rd_rounded(below - 1.0);
  let head = rd_leading_bits(above / (f + 1.0), 12u);
  let tail = fma(-head, rd_rounded(below_rest), rd_rounded(fma(-head, below, above))) / (f + 1.0);
  let s = head + tail;
  let q = s * s;
  let series = fma(fma(fma(fma(fma(1.0 / 13, q, 1.0 / 11), q, 1.0 / 9), q, 1.0 / 7), q, 1.0 / 5), q, 1.0 / 3);
  let exact = rd_rounded(head * 0x1.716p1f);
  let small = rd_rounded(fma(head, -0x1.7135a8p-12f, fma(s * q, series, tail) * 2.885390082));
  let leading = rd_leading_bits(whole + exact + small, 12u);
  return vec2(leading, rd_rounded(rd_rounded(whole - leading) + exact) + small);
}

fn rd_pow(x: f32, y: f32) -> f32 {
  let base = bitcast<u32>(x) & 0x7fffffffu;
  let exponent = bitcast<u32>(y) & 0x7fffffffu;
  if exponent == 0u || bitcast<u32>(x) == 0x3f800000u { return 1.0; }
  let is_negative = bitcast<i32>(x) < 0;
  let is_limit = base == 0u || base == 0x7f800000u;
  let has_no_root = is_negative && !is_limit && floor(y) != y;
  if max(base, exponent) > 0x7f800000u || has_no_root { return rd_hidden(0x7fc00000u); }

  let logarithm = rd_wide_log2(base);
  var bits = select(0u, 0x7f800000u, (base > 0x3f800000u) == (bitcast<i32>(y) > 0));
  if base == 0x3f800000u {
    bits = base;
  } else if !is_limit && exponent < 0x7f800000u && abs(y * logarithm.x) < 200.0 {
    let head = rd_leading_bits(y, 12u);
    let exact = rd_rounded(head * logarithm.x);
    let small = fma(rd_rounded(y - head), logarithm.x, y * rd_rounded(logarithm.y));
    let whole = round(exact + small);
    bits = bitcast<u32>(rd_scale(exp2(rd_rounded(exact - whole) + small), i32(whole)));
  }
  let is_odd = floor(y) == y && floor(y * 0.5) != y * 0.5;
  return bitcast<f32>(bits | select(0u, 0x80000000u, is_negative && is_odd));
}
