#include "kernels/sort/keys.h"

namespace raddle::kernels {

using ir::Value;

Value key_of(const Ordering& ordering, Value bits) {
  Value key = cast(bits, ordering.key_dtype());
  const std::uint64_t sign = ordering.sign();
  const std::uint64_t last = ordering.last_key();
  if (is_floating(ordering.dtype) && ordering.tracks_positions) {
    const Value size = key & (sign - 1);
    key = select(size > ordering.infinity(), last, select(key >= sign, sign - size, key + sign));
  } else if (is_floating(ordering.dtype)) {
    key = (select(key >= sign, key ^ last, key ^ sign) - ordering.rotation()) & last;
  }
  return key ^ ordering.flips();
}

Value bits_of(const Ordering& ordering, Value key) {
  Value bits = key ^ ordering.flips();
  if (is_floating(ordering.dtype)) {
    bits = (bits + ordering.rotation()) & ordering.last_key();
    bits = select(bits >= ordering.sign(), bits ^ ordering.sign(), bits ^ ordering.last_key());
  }
  return cast(bits, ordering.bits_dtype());
}

}  // namespace raddle::kernels
