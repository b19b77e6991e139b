// 16-bit floats and the tensor cores, which g++ 11 has neither of.
#pragma once
#include "hooks.h"

// To the nearest, and a tie to the even one.
static uint16_t round_to(double value, int fraction_bits, int bias) {
  int sign = __builtin_signbit(value) ? 0x8000 : 0, exponent;
  int infinity = (2 * bias + 1) << fraction_bits;
  double size = __builtin_fabs(value), smallest = __builtin_ldexp(1, 1 - bias);
  if (size != size) return 0x7fff;
  if (size >= __builtin_ldexp(2, bias)) return sign | infinity;
  __builtin_frexp(size < smallest ? smallest : size, &exponent);
  // The leading 1 carries into the exponent's field, and so does rounding up to a power of two.
  int fraction = __builtin_rint(__builtin_ldexp(size, fraction_bits + 1 - exponent));
  return sign | (((exponent + bias - 2) << fraction_bits) + fraction);
}

static void require_tile(const void* corner, unsigned stride, int element_bytes, Kind kind) {
  now.kind = kind;
  now.manner = PLAIN;
  Array& array = require_inside((char*)corner, (15L * stride + 16) * element_bytes, 32);
  if (stride * element_bytes % 16) fail(fault_here("tile_stride", &array, stride));
}

// A lane has four pairs of neighbours: in rows r and r + 8, at columns c and c + 8.
static int own_row(int entry) { return now.thread % WARP / 4 + (entry & 2) * 4; }
static int own_column(int entry) { return now.thread % 4 * 2 + (entry & 1) + (entry & 4) * 2; }

extern "C" {

uint16_t emulator_to_half(double value) { return round_to(value, 10, 15); }
uint16_t emulator_to_bfloat16(double value) { return round_to(value, 7, 127); }

float emulator_from_half(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  float size = exponent == 31  ? (fraction ? __builtin_nanf("") : __builtin_inff())
               : exponent == 0 ? fraction * 0x1p-24f
                               : (1024 + fraction) * 0x1p-25f * (1 << exponent);
  return bits >> 15 ? -size : size;
}

float emulator_from_bfloat16(uint16_t bits) { return __builtin_bit_cast(float, uint32_t(bits) << 16); }

// As on a GPU, each lane fetches half of one of the tile's 16 lines.
void emulator_load_tile(float* tile, const uint16_t* from, unsigned stride, bool by_columns,
                        bool is_half) {
  Place place = locate(FRAME);
  require_tile(from, stride, 2, LOAD);
  int lane = now.thread % WARP;
  device_access(place, (char*)(from + lane % 16 * stride + lane / 16 * 8), 16, true);
  for (int line = 0; line < 16; line++)
    for (int at = 0; at < 16; at++) {
      uint16_t bits = from[line * stride + at];
      tile[by_columns ? 16 * at + line : 16 * line + at] =
          is_half ? emulator_from_half(bits) : emulator_from_bfloat16(bits);
    }
  launch.steps += 16;
}

// Between memory and a lane's own eight entries of an accumulator.
void emulator_move_sums(char* memory, char* own, int bytes, unsigned stride, bool by_columns,
                        bool is_store) {
  Place place = locate(FRAME);
  require_tile(memory, stride, bytes, is_store ? STORE : LOAD);
  for (int entry = 0; entry < 8; entry++) {
    int row = own_row(entry), column = own_column(entry);
    char* at = memory + bytes * (by_columns ? column * stride + row : row * stride + column);
    if (by_columns || entry % 2 == 0) device_access(place, at, by_columns ? bytes : 2 * bytes, true);
    if (is_store) memcpy(at, own + bytes * entry, bytes);
    else memcpy(own + bytes * entry, at, bytes);
  }
}

void emulator_multiply_tiles(void* d, const float* a, const float* b, const void* c, bool is_half) {
  record(locate(FRAME), MULTIPLY, 0, 0, 0, true);
  for (int entry = 0; entry < 8; entry++) {
    float sum = is_half ? emulator_from_half(((uint16_t*)c)[entry]) : ((float*)c)[entry];
    for (int i = 0; i < 16; i++) sum += a[16 * own_row(entry) + i] * b[16 * i + own_column(entry)];
    if (is_half) ((uint16_t*)d)[entry] = emulator_to_half(sum);
    else ((float*)d)[entry] = sum;
  }
  launch.steps += 8;
}
}
