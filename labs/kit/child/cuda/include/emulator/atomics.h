// Atomics and fences.
#pragma once

extern "C" {
void emulator_atomic_load(const void* address, void* old, int bytes, int manner);
void emulator_atomic_store(void* address, const void* value, int bytes);
void emulator_release();
}

namespace emulator {
enum Manner { ACCUMULATES = 2, NARROWS, SWAPS };  // as in runtime/state.h
}

// `next` is worked out from `old` and `value`.
#define EMULATED_ATOMIC(name, manner, next)                                        \
  template <class T> EMULATED T name(T* address, emulator::As<T> value) {          \
    T old;                                                                         \
    emulator_atomic_load(address, &old, sizeof old, emulator::manner);             \
    T changed = next;                                                              \
    emulator_atomic_store(address, &changed, sizeof old);                          \
    if (emulator::manner == emulator::SWAPS) emulator_release();                   \
    return old;                                                                    \
  }                                                                                \
  template <class T> EMULATED T name##_block(T* address, emulator::As<T> value) {  \
    return name(address, value);                                                   \
  }

// `value % 1` is 0, and compiles only for a whole number: a GPU has no `atomicMax` for floats.
EMULATED_ATOMIC(atomicAdd, ACCUMULATES, old + value)
EMULATED_ATOMIC(atomicSub, ACCUMULATES, old - value + value % 1)
EMULATED_ATOMIC(atomicMin, NARROWS, min(old, value) + value % 1)
EMULATED_ATOMIC(atomicMax, NARROWS, max(old, value) + value % 1)
EMULATED_ATOMIC(atomicAnd, NARROWS, old & value)
EMULATED_ATOMIC(atomicOr, NARROWS, old | value)
EMULATED_ATOMIC(atomicXor, ACCUMULATES, old ^ value)
EMULATED_ATOMIC(atomicInc, ACCUMULATES, (old + 1) * (old < value))
EMULATED_ATOMIC(atomicDec, ACCUMULATES, old == 0 || old > value ? value : old - 1)
EMULATED_ATOMIC(atomicExch, SWAPS, value)

template <class T> EMULATED T atomicCAS(T* address, emulator::As<T> expected, emulator::As<T> value) {
  T old;
  emulator_atomic_load(address, &old, sizeof old, emulator::SWAPS);
  T changed = old ^ (old == expected) * (old ^ value);  // with no branch for a warp to part at
  emulator_atomic_store(address, &changed, sizeof old);
  emulator_release();
  return old;
}

EMULATED void __threadfence() { emulator_release(); }
EMULATED void __threadfence_block() { emulator_release(); }
EMULATED void __threadfence_system() { emulator_release(); }
