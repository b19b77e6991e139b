#pragma once
#include <cooperative_groups.h>

namespace cooperative_groups {

template <class T> struct plus { EMULATED T operator()(T a, T b) const { return a + b; } };
template <class T> struct less { EMULATED T operator()(T a, T b) const { return min(a, b); } };
template <class T> struct greater { EMULATED T operator()(T a, T b) const { return max(a, b); } };

template <unsigned SIZE, class T, class Combine>
EMULATED T reduce(const thread_block_tile<SIZE>& tile, T value, Combine combine) {
  for (int by = SIZE / 2; by; by /= 2) value = combine(value, tile.shfl_xor(value, by));
  return value;
}

}  // namespace cooperative_groups
