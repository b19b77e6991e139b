// The last fp32 rung, with what its exercise leaves out. It differs from warp_tiles.cu in four ways.
//
// 1. The main loop has no guards. A row or column past the edge is swapped for the last real one,
//    and its sums are never stored. The ragged part of k is dealt with first, before the loop.
// 2. Shared memory is read one value of i ahead too, and written a little before the barrier, so
//    that there is arithmetic to do while either is on its way.
// 3. The sums are visited in a zigzag, so that each multiply-add shares an operand with the last.
// 4. The sizes are macros, which tuned.py chooses.
//
// k must be a multiple of 4, and each row of b must be padded to one.
#ifndef ROWS
#define ROWS 256  // of c, for each block
#define COLS 128
#define STEP 8
#define OWN_ROWS 8  // for each thread
#define OWN_COLS 16
#define BLOCKS_PER_SM 1
#endif

constexpr int THREADS = ROWS / OWN_ROWS * COLS / OWN_COLS;
constexpr int WARPS_ACROSS = COLS / (8 * OWN_COLS);  // a warp is 4 lanes down and 8 across
constexpr int A_LANES = STEP / 4, B_LANES = COLS / 4;  // threads that copy one row of each tile
constexpr int A_COPIES = ROWS * A_LANES / THREADS, B_COPIES = STEP * B_LANES / THREADS;
constexpr int A_APART = THREADS / A_LANES, B_APART = THREADS / B_LANES;  // rows between copies
static_assert(A_COPIES * A_APART == ROWS && B_COPIES * B_APART == STEP, "the threads must fit");

struct __align__(16) Tiles { float a[STEP][ROWS + 4], b[STEP][COLS]; };

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
matmul(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c,
       int m, int n, int k) {
  __shared__ Tiles buffers[2];
  int t = threadIdx.x, warp = t / 32, lane = t % 32;
  int top = blockIdx.y * ROWS, left = blockIdx.x * COLS;
  int y = warp / WARPS_ACROSS * 4 * OWN_ROWS + (lane / 16 * 2 + lane % 2) * 4;
  int x = warp % WARPS_ACROSS * 8 * OWN_COLS + lane / 2 % 8 * 4;

  // What this thread copies, and from where.
  int a_row = t / A_LANES, a_depth = t % A_LANES * 4, b_depth = t / B_LANES, b_col = t % B_LANES * 4;
  int b_stride = (n + 3) / 4 * 4;
  const float* from_a[A_COPIES];
  const float* from_b = b + b_depth * b_stride + min(left + b_col, b_stride - 4);
#pragma unroll
  for (int j = 0; j < A_COPIES; j++) from_a[j] = a + min(top + a_row + j * A_APART, m - 1) * k + a_depth;
  float4 of_a[A_COPIES], of_b[B_COPIES], zeros = {0, 0, 0, 0};

  auto fetch = [&](int depth) {  // the next `depth` values of i, and then zeros
#pragma unroll
    for (int j = 0; j < A_COPIES; j++) {
      of_a[j] = a_depth < depth || depth == STEP ? *(const float4*)from_a[j] : zeros;
      from_a[j] += depth;
    }
#pragma unroll
    for (int j = 0; j < B_COPIES; j++) {
      bool inside = b_depth + j * B_APART < depth || depth == STEP;
      of_b[j] = inside ? *(const float4*)(from_b + j * B_APART * b_stride) : zeros;
    }
    from_b += depth * b_stride;
  };
  auto stash = [&](Tiles& tiles) {
#pragma unroll
    for (int j = 0; j < A_COPIES; j++)
#pragma unroll
      for (int e = 0; e < 4; e++) tiles.a[a_depth + e][a_row + j * A_APART] = ((float*)&of_a[j])[e];
#pragma unroll
    for (int j = 0; j < B_COPIES; j++) *(float4*)&tiles.b[b_depth + j * B_APART][b_col] = of_b[j];
  };

  float4 a_values[2][OWN_ROWS / 4], b_values[2][OWN_COLS / 4];
  float sums[OWN_ROWS][OWN_COLS] = {};
  auto read = [&](Tiles& tiles, int i) {
#pragma unroll
    for (int r = 0; r < OWN_ROWS / 4; r++) a_values[i % 2][r] = *(float4*)&tiles.a[i][y + 16 * r];
#pragma unroll
    for (int s = 0; s < OWN_COLS / 4; s++) b_values[i % 2][s] = *(float4*)&tiles.b[i][x + 32 * s];
  };
  auto multiply = [&](int i) {  // to and fro across the shorter side
    constexpr bool WIDE = OWN_COLS > OWN_ROWS;
    constexpr int LONG = WIDE ? OWN_COLS : OWN_ROWS, SHORT = WIDE ? OWN_ROWS : OWN_COLS;
#pragma unroll
    for (int line = 0; line < LONG; line++)
#pragma unroll
      for (int along = 0; along < SHORT; along++) {
        int place = line % 2 ? SHORT - 1 - along : along;
        int r = WIDE ? place : line, s = WIDE ? line : place;
        sums[r][s] += ((float*)a_values[i % 2])[r] * ((float*)b_values[i % 2])[s];
      }
  };

  int buffer = 0;
  fetch((k - 1) % STEP + 1);
  stash(buffers[0]);
  __syncthreads();
  read(buffers[0], 0);
#pragma unroll 2  // so that the compiler knows which buffer is which
  for (int steps_left = (k - 1) / STEP; steps_left >= 0; steps_left--) {
    if (steps_left > 0) fetch(STEP);
#pragma unroll
    for (int i = 0; i < STEP; i++) {
      if (i == STEP - 3) stash(buffers[buffer ^ 1]);
      if (i == STEP - 1) {
        buffer ^= 1;
        __syncthreads();
      }
      read(buffers[buffer], (i + 1) % STEP);
      multiply(i);
    }
  }

#pragma unroll
  for (int r = 0; r < OWN_ROWS; r++)
#pragma unroll
    for (int s = 0; s < OWN_COLS; s += 4) {
      int row = top + y + r % 4 + r / 4 * 16, col = left + x + s * 8;
      if (row >= m || col >= n) continue;
      float* to = c + row * n + col;
      if (n % 4 == 0) {
        *(float4*)to = {sums[r][s], sums[r][s + 1], sums[r][s + 2], sums[r][s + 3]};
      } else {
#pragma unroll
        for (int e = 0; e < 4; e++)
          if (col + e < n) to[e] = sums[r][s + e];
      }
    }
}
