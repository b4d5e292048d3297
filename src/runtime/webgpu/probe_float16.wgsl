var<workgroup> halves: array<f16, 2>;

// Whether bits come back from an f16 array as they went in.
fn survives(bits: u32) -> bool {
  halves[zeros.x] = f16(unpack2x16float(bits ^ zeros.y).x);
  return pack2x16float(vec2(f32(halves[zeros.z]), 0.0)) == bits;
}

@compute @workgroup_size(1)
fn main() {
  answers[0] = u32(survives(0x0001u) && survives(0x8000u) && survives(0x7bffu) && survives(0xfc00u));
}
