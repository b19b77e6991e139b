// Cooperative groups, within a block.
#pragma once

namespace cooperative_groups {

// A block, or a run of its threads that is no longer than a warp.
class thread_group {
 protected:
  unsigned tile_size;  // 0 for the block
  EMULATED static unsigned in_block() {
    return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  }
  EMULATED unsigned first_lane() const { return in_block() % 32 / tile_size * tile_size; }
  EMULATED unsigned mask() const { return ~0u >> (32 - tile_size) << first_lane(); }

 public:
  EMULATED explicit thread_group(unsigned tile_size) : tile_size(tile_size) {}
  EMULATED unsigned size() const { return tile_size ? tile_size : blockDim.x * blockDim.y * blockDim.z; }
  EMULATED unsigned num_threads() const { return size(); }
  EMULATED unsigned thread_rank() const { return in_block() % size(); }
  EMULATED void sync() const { tile_size ? __syncwarp(mask()) : __syncthreads(); }
};

struct thread_block : thread_group {
  EMULATED thread_block() : thread_group(0) {}
  EMULATED static dim3 group_index() { return blockIdx; }
  EMULATED static dim3 thread_index() { return threadIdx; }
  EMULATED static dim3 group_dim() { return blockDim; }
  EMULATED static dim3 dim_threads() { return blockDim; }
};

template <unsigned SIZE, class Parent = void> struct thread_block_tile : thread_group {
  static_assert(SIZE <= 32, "the emulator's tiles are of at most 32 threads");
  unsigned parent_size;
  EMULATED explicit thread_block_tile(unsigned parent) : thread_group(SIZE), parent_size(parent) {}
  EMULATED static constexpr unsigned size() { return SIZE; }
  EMULATED static constexpr unsigned num_threads() { return SIZE; }
  EMULATED unsigned meta_group_rank() const { return in_block() % parent_size / SIZE; }
  EMULATED unsigned meta_group_size() const { return (parent_size + SIZE - 1) / SIZE; }
  template <class T> EMULATED T shfl(T x, int from) const { return __shfl_sync(mask(), x, from, SIZE); }
  template <class T> EMULATED T shfl_up(T x, int by) const { return __shfl_up_sync(mask(), x, by, SIZE); }
  template <class T> EMULATED T shfl_down(T x, int by) const { return __shfl_down_sync(mask(), x, by, SIZE); }
  template <class T> EMULATED T shfl_xor(T x, int by) const { return __shfl_xor_sync(mask(), x, by, SIZE); }
  EMULATED unsigned ballot(int vote) const { return __ballot_sync(mask(), vote) >> first_lane(); }
  EMULATED int any(int vote) const { return __any_sync(mask(), vote); }
  EMULATED int all(int vote) const { return __all_sync(mask(), vote); }
};

struct grid_group {
  EMULATED size_t block_rank() const {
    return blockIdx.x + size_t(gridDim.x) * (blockIdx.y + gridDim.y * blockIdx.z);
  }
  EMULATED size_t num_blocks() const { return size_t(gridDim.x) * gridDim.y * gridDim.z; }
  EMULATED size_t size() const { return num_blocks() * thread_block().size(); }
  EMULATED size_t num_threads() const { return size(); }
  EMULATED size_t thread_rank() const {
    return block_rank() * thread_block().size() + thread_block().thread_rank();
  }
  EMULATED void sync() const { emulator_refuse("a barrier across the whole grid"); }
};

EMULATED thread_block this_thread_block() { return {}; }
EMULATED grid_group this_grid() { return {}; }
template <class Group> EMULATED void sync(const Group& group) { group.sync(); }

template <unsigned SIZE> EMULATED thread_block_tile<SIZE> tiled_partition(const thread_group& parent) {
  return thread_block_tile<SIZE>(parent.size());
}

EMULATED thread_group tiled_partition(const thread_group&, unsigned size) {
  if (size > 32) emulator_refuse("a tile of more than 32 threads");
  return thread_group(size);
}

}  // namespace cooperative_groups
