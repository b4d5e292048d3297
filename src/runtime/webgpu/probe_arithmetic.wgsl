fn narrows(bits: u32, half: u32) -> bool {
  return pack2x16float(vec2(hidden(bits), 0.0)) == half;
}

fn widens(half: u32, bits: u32) -> bool {
  return bitcast<u32>(unpack2x16float(half ^ zeros.y).x) == bits;
}

@compute @workgroup_size(1)
fn main() {
  let nan = hidden(0x7fc00000u);
  let infinity = hidden(0x7f800000u);

  let ties_go_to_even = narrows(0x3f801000u, 0x3c00u) && narrows(0x3f803000u, 0x3c02u);
  let keeps_small_halves = narrows(0x34400000u, 0x0003u) && widens(0x0001u, 0x33800000u);
  let overflows = narrows(0x477ff000u, 0x7c00u) && narrows(0xff800000u, 0xfc00u) && widens(0x7c00u, 0x7f800000u);
  let keeps_nan = (pack2x16float(vec2(nan, 0.0)) & 0x7fffu) > 0x7c00u;
  answers[0] = u32(ties_go_to_even && keeps_small_halves && overflows && keeps_nan);

  // A compiler that assumes there is no NaN turns the first into its opposite's negation.
  answers[1] = u32(!(abs(nan) <= infinity) && !(nan < infinity) && !(nan == infinity));

  // (1 + 2^-12)^2 - (1 + 2^-11) is 2^-24, which a rounded product loses.
  answers[2] = u32(fma(hidden(0x3f800800u), hidden(0x3f800800u), hidden(0xbf801000u)) == 0x1p-24f);

  // Whether half of the least normal number is flushed.
  answers[3] = u32(bitcast<u32>(hidden(0x00800000u) * hidden(0x3f000000u)) == 0u);
}
