// The warp's matrix operations, for 16×16×16 tiles of 16-bit floats.
//
// On a GPU a fragment is spread over a warp. Here every thread keeps the whole of an operand, and
// its own eight entries of an accumulator, so that no thread has to wait for another.
#pragma once
#include <cuda_fp16.h>

extern "C" {
void emulator_load_tile(float* tile, const void* from, unsigned stride, bool by_columns, bool is_half);
void emulator_move_sums(const void* memory, const void* own, int bytes, unsigned stride,
                        bool by_columns, bool is_store);
void emulator_multiply_tiles(void* d, const float* a, const float* b, const void* c, bool is_half);
}

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

template <class Use, int M, int N, int K, class T, class Layout = void> struct fragment {
  static_assert(M == 16 && N == 16 && K == 16 && sizeof(T) == 2 && !__is_same(Layout, void),
                "the emulator's fragments are 16x16x16, with operands of 16-bit floats");
  float tile[256];
};

template <class T> struct fragment<accumulator, 16, 16, 16, T> {
  static constexpr int num_elements = 8;
  T x[num_elements];
};

template <class Use, class T, class Layout> using EmulatedOperand = fragment<Use, 16, 16, 16, T, Layout>;
template <class T> using EmulatedSums = fragment<accumulator, 16, 16, 16, T>;

template <class T> EMULATED void fill_fragment(EmulatedSums<T>& sums, emulator::As<T> value) {
  for (T& each : sums.x) each = value;
}

template <class Use, class T, class Layout>
EMULATED void load_matrix_sync(EmulatedOperand<Use, T, Layout>& to, const T* from, unsigned stride) {
  emulator_load_tile(to.tile, from, stride, __is_same(Layout, col_major), __is_same(T, __half));
}

template <class T>
EMULATED void load_matrix_sync(EmulatedSums<T>& sums, const T* from, unsigned stride, layout_t layout) {
  emulator_move_sums(from, sums.x, sizeof(T), stride, layout == mem_col_major, false);
}

template <class T>
EMULATED void store_matrix_sync(T* to, const EmulatedSums<T>& sums, unsigned stride, layout_t layout) {
  emulator_move_sums(to, sums.x, sizeof(T), stride, layout == mem_col_major, true);
}

template <class Sum, class T, class LayoutA, class LayoutB>
EMULATED void mma_sync(EmulatedSums<Sum>& d, const EmulatedOperand<matrix_a, T, LayoutA>& a,
                       const EmulatedOperand<matrix_b, T, LayoutB>& b, const EmulatedSums<Sum>& c) {
  emulator_multiply_tiles(d.x, a.tile, b.tile, c.x, __is_same(Sum, __half));
}

}  // namespace nvcuda::wmma
