// Where the arrays lie. Each has a wide gap on both sides, so an address near it can only mean it.
#pragma once
#include "report.h"

// No `int` index reaches from the middle of one slot into the next.
constexpr long SLOT_BYTES = 1L << 35;
constexpr int MAX_SLOTS = 2048, MAX_VARIABLES = 1024;
// translation.py aligns the variables to these spacings.
constexpr long SHARED_SPACING = 65536, SHARED_MARGIN = 8192;
constexpr long VARIABLE_SPACING = 16384, VARIABLE_MARGIN = 4096;
constexpr long MAX_SHARED_BYTES = 227 * 1024, MAX_CELLS = 1L << 26;

extern "C" {
alignas(SHARED_SPACING) thread_local char emulator_dynamic_shared[4 * SHARED_SPACING];
}

// The allocations come first, in the order of their slots. Then come the program's variables.
static Array arrays[MAX_SLOTS + MAX_VARIABLES];
static Array* const variables = arrays + MAX_SLOTS;
static int variable_count, slot_count, next_slot;
static char* arena;
static uintptr_t arena_bytes;
static Array* dynamic_shared;
static long cell_count;

// Shared arrays are looked up by their distance from the dynamic one, in either direction.
static Array* shared_near[2 * MAX_VARIABLES];
static char* shared_origin;
static uintptr_t variables_begin = -1, variables_end;  // of those that are not shared

static void reserve_arena() {
  // Some systems have fewer addresses to give.
  for (slot_count = MAX_SLOTS; slot_count; slot_count /= 2) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    arena = (char*)mmap(nullptr, slot_count * SLOT_BYTES, PROT_NONE, flags, -1, 0);
    if (arena != MAP_FAILED) break;
  }
  arena_bytes = slot_count * SLOT_BYTES;
  shared_origin = emulator_dynamic_shared - MAX_VARIABLES * SHARED_SPACING - SHARED_MARGIN;
}

// A freed slot is taken again as late as can be, so that a stale pointer is noticed.
static Array& allocate(long bytes, Space space, int label) {
  for (int tried = 0; tried < slot_count; tried++) {
    int slot = next_slot++ % slot_count;
    if (arrays[slot].space > FREED) continue;
    char* start = arena + slot * SLOT_BYTES + SLOT_BYTES / 2;
    if (mprotect(start, bytes, PROT_READ | PROT_WRITE)) perror("mprotect"), _exit(1);
    free(arrays[slot].origin);
    return arrays[slot] = {.start = start, .bytes = bytes, .space = space, .label = label};
  }
  refuse("allocations", 0, slot_count);
}

static long cells_in(const Array& array) { return (array.bytes >> array.cell_shift) + 1; }

static void drop_cells(Array& array) {
  if (array.cells) cell_count -= cells_in(array);
  release(array.cells, cells_in(array));
  array.cells = nullptr;
}

// Two threads may share a cell only if they share its every byte.
static void refine_cells(Array& array, int shift) {
  Array coarse = array;
  array.cell_shift = shift;
  cell_count += cells_in(array);
  if (cell_count > MAX_CELLS) refuse("cells", cell_count, MAX_CELLS);
  array.cells = reserve<Cell>(cells_in(array));
  for (long index = 0; coarse.cells && index < cells_in(array); index++) {
    const Cell& cell = coarse.cells[index >> (coarse.cell_shift - shift)];
    if (cell.read.phase || cell.write.phase) array.cells[index] = cell;
  }
  drop_cells(coarse);
}

static Array& add_variable(char* start, long bytes, Space space, int label) {
  if (variable_count == MAX_VARIABLES) refuse("sites");
  Array& array = variables[variable_count++];
  array = {.start = start, .bytes = bytes, .space = space, .read_only = space == CONSTANT,
           .label = label};
  if (space == SHARED) {
    for (long at = 0; at < bytes + SHARED_MARGIN; at += SHARED_SPACING) {
      uintptr_t index = uintptr_t(start + at - shared_origin) / SHARED_SPACING;
      if (index >= 2 * MAX_VARIABLES) refuse("sites");
      if (at < bytes || !shared_near[index]) shared_near[index] = &array;
    }
    return array;
  }
  if (uintptr_t(start) < variables_begin) variables_begin = uintptr_t(start);
  if (uintptr_t(start + bytes) > variables_end) variables_end = uintptr_t(start + bytes);
  return array;
}

// The `__device__` or `__constant__` variable that holds the address, or nearly does.
static Array* variable_at(const char* address, long margin) {
  for (Array* array = variables; array < variables + variable_count; array++) {
    long offset = address - array->start;
    if (array->space != SHARED && -margin <= offset && offset < array->bytes + margin) return array;
  }
  return nullptr;
}

static inline Array* allocation_near(const void* address) {
  uintptr_t distance = (const char*)address - arena;
  return distance < arena_bytes ? arrays + distance / SLOT_BYTES : nullptr;
}

static inline Array* array_near(const char* address) {
  if (Array* array = allocation_near(address)) return array->space ? array : nullptr;
  uintptr_t index = uintptr_t(address - shared_origin) / SHARED_SPACING;
  if (index < 2 * MAX_VARIABLES && shared_near[index]) return shared_near[index];
  Array* exact = variable_at(address, 0);
  return exact ? exact : variable_at(address, VARIABLE_MARGIN);
}
