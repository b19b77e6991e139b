// Shuffles and votes. runtime/warps.h makes the lanes meet.
#pragma once

extern "C" {
unsigned __activemask();
void __syncwarp(unsigned mask = ~0u);
unsigned emulator_match(unsigned mask, unsigned long value, unsigned long wanted);
unsigned emulator_gather(unsigned mask, unsigned long value, unsigned long* values);
unsigned long emulator_shuffle(unsigned mask, unsigned long value, char how, int by, int width,
                               bool is_float);
}

namespace emulator {

template <class T> constexpr bool is_float = __is_same(T, float) || __is_same(T, double);

template <class T> EMULATED T shuffle(unsigned mask, T value, char how, int by, int width) {
  static_assert(sizeof(T) <= 8, "a shuffle moves at most 8 bytes");
  unsigned long bits = 0;
  *(T*)&bits = value;
  bits = emulator_shuffle(mask, bits, how, by, width, is_float<T>);
  return *(T*)&bits;
}

}  // namespace emulator

#define EMULATED_SHUFFLE(name, how)                                                        \
  template <class T> EMULATED T name(unsigned mask, T value, int by, int width = 32) {     \
    return emulator::shuffle(mask, value, how, by, width);                                 \
  }
EMULATED_SHUFFLE(__shfl_sync, 'i')
EMULATED_SHUFFLE(__shfl_up_sync, 'u')
EMULATED_SHUFFLE(__shfl_down_sync, 'd')
EMULATED_SHUFFLE(__shfl_xor_sync, 'x')

EMULATED unsigned __ballot_sync(unsigned mask, int vote) { return emulator_match(mask, vote != 0, 1); }
EMULATED int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
EMULATED int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

template <class T> EMULATED unsigned __match_any_sync(unsigned mask, T value) {
  unsigned long bits = emulator::bits_as<unsigned long>(value);
  return emulator_match(mask, bits, bits);
}

#define EMULATED_REDUCTION(name, combined)                              \
  template <class T> EMULATED T name(unsigned mask, T own) {            \
    unsigned long values[32];                                           \
    unsigned lanes = emulator_gather(mask, own + own % 1, values);      \
    T total = values[__builtin_ctz(lanes)];                             \
    while (lanes &= lanes - 1) {                                        \
      T value = values[__builtin_ctz(lanes)];                           \
      total = combined;                                                 \
    }                                                                   \
    return total;                                                       \
  }
EMULATED_REDUCTION(__reduce_add_sync, total + value)
EMULATED_REDUCTION(__reduce_min_sync, min(total, value))
EMULATED_REDUCTION(__reduce_max_sync, max(total, value))
