// Is this access allowed? Threads take turns in a fixed order, and a race is found from who touched
// a cell between two barriers, so the verdict does not depend on who happened to go first.
#pragma once
#include "memory.h"

// Each of these waits, since a fault that explains it better may yet turn up. A read of unwritten
// memory is often the first half of a race, and two stores to one entry often mean a stray store.
static Fault unwritten_shared, unwritten_global, global_race;

// For each lane of the running warp, how far it knows each other lane to have got in this phase.
static uint32_t known_step[WARP][WARP];

// A store is seen before it is made, so whatever depends on its value is settled afterwards.
static struct {
  const char* address;
  Array* array;
  int bytes;
  char before[16];
  Touch by, rival;  // the rival is another thread's store, with nothing to order the two
} last_store;

// Returns the array that the bytes are part of.
static inline Array& require_inside(const char* address, long bytes, int alignment) {
  Array* array = array_near(address);
  if (!array) fail(fault_here(uintptr_t(address) < 1 << 20 ? "null" : "stray"));
  long offset = address - array->start;
  const char* kind = array->space == FREED                         ? "freed"
                     : offset < 0 || offset + bytes > array->bytes ? "bounds"
                     : offset & (alignment - 1)                    ? "misaligned"
                     : now.kind != LOAD && array->read_only        ? "read_only"
                                                                   : nullptr;
  if (kind) fail(fault_here(kind, array, offset, alignment));
  return *array;
}

// Whether nothing makes an earlier access happen before the running thread's. A thread that has
// released its writes is taken to be heard by any block that goes on to acquire.
static inline bool unordered(const Array& array, const Touch& earlier) {
  if (earlier.phase < launch.first_phase) return false;
  bool may_be_heard = launch.acquired && launch.any_released;
  if (earlier.phase < launch.block_phase) {
    if (array.space == SHARED) return false;  // each block has its own
    return !(may_be_heard && launch.block_released[block_of(earlier.phase)]);
  }
  if (earlier.phase != now.phase || earlier.thread == now.thread) return false;
  bool same_warp = earlier.thread / WARP == now.thread / WARP;
  if (same_warp && earlier.step <= known_step[now.thread % WARP][earlier.thread % WARP])
    return false;
  return !(may_be_heard && threads[earlier.thread].released);
}

// Some accesses are meant to meet: atomics with each other, a look at a value before `atomicCAS`
// or `atomicMax` tries to replace it, and a volatile flag in global memory.
static bool may_meet(const Array& array, const Touch& one, const Touch& another) {
  const Touch& write = one.kind == LOAD ? another : one;
  const Touch& other = one.kind == LOAD ? one : another;
  bool is_global = array.space != SHARED;
  if (write.kind == ATOMIC && other.kind == ATOMIC) return true;
  if (write.manner != PLAIN && other.manner != PLAIN && is_global) return true;
  return other.kind == LOAD && (write.manner == SWAPS || (write.manner == NARROWS && is_global));
}

static void note_race(const Array& array, long offset, int bytes, Touch by, const Touch& other) {
  if (launch.has_fault || may_meet(array, by, other)) return;
  if (array.space != SHARED && global_race.kind) return;
  Fault race = fault_here("race", &array, offset, bytes);
  race.by = by;
  race.other = other;
  if (array.space == SHARED) complain(race);
  else global_race = race;
}

static bool is_nan(const char* address, int bytes) {
  if (bytes == 2) return (*(uint16_t*)address & 0x7fff) > 0x7f80;  // in fp16 and in bf16
  return bytes == 8 ? __builtin_isnan(*(double*)address) : __builtin_isnan(*(float*)address);
}

static void settle_store() {
  const char* address = last_store.address;
  last_store.address = nullptr;
  const Array& array = *last_store.array;
  long offset = address - array.start;
  // Threads that store the same value leave the same value, whichever goes last.
  if (last_store.rival.phase && memcmp(address, last_store.before, last_store.bytes))
    note_race(array, offset, last_store.bytes, last_store.by, last_store.rival);
  Thread& thread = threads[now.thread];
  if (!thread.undefined_from || launch.has_fault) return;
  if (thread.undefined_is_float && !is_nan(address, last_store.bytes)) return;  // it was not used
  complain({"absent_lane", {thread.undefined_from, now.phase, 0, now.thread}, last_store.by});
}

static inline void settle() {
  if (last_store.address) settle_store();
}

static void watch_store(Array& array, long offset, int bytes, Touch rival) {
  if (last_store.address && !rival.phase) return;
  last_store = {array.start + offset, &array, bytes, {}, now, rival};
  memcpy(last_store.before, last_store.address, bytes);
}

static inline void read_cell(Array& array, Cell& cell, long offset, int bytes, bool needs_value) {
  if (unordered(array, cell.write)) note_race(array, offset, bytes, now, cell.write);
  if (array.space == SHARED) {
    if (needs_value && cell.write.phase < launch.block_phase && !unwritten_shared.kind)
      unwritten_shared = fault_here("unwritten", &array, offset, bytes);
  } else if (cell.read.phase < launch.first_phase && cell.write.phase < launch.first_phase) {
    launch.least_bytes += 1 << array.cell_shift;
  }
  // One reader is enough: whoever stores later is either that thread, or races it.
  if (now.kind == LOAD && !unordered(array, cell.read)) cell.read = now;
}

static inline void write_cell(Array& array, Cell& cell, long offset, int bytes, long start,
                              bool is_piece) {
  bool meets_write = unordered(array, cell.write);
  if (meets_write) {
    bool may_agree = now.kind == STORE && cell.write.kind == STORE && !is_piece &&
                     (array.space == SHARED || !is_exercise);
    if (may_agree) watch_store(array, start, bytes, cell.write);
    else note_race(array, offset, bytes, now, cell.write);
  }
  if (unordered(array, cell.read)) note_race(array, offset, bytes, now, cell.read);
  if (array.space != SHARED && cell.write.phase < launch.first_phase)
    launch.least_bytes += 1 << array.cell_shift;
  if (meets_write) return;
  // Other threads' atomics will not race this one, but they may race the plain store before it.
  bool hides_a_store = now.kind == ATOMIC && cell.write.kind == STORE;
  if (hides_a_store && cell.write.phase >= launch.first_phase) cell.read = cell.write;
  cell.write = now;
}

// A later piece of a struct may be padding, which nobody has to have written.
static inline void touch_cells(Array& array, long offset, int bytes, bool is_piece) {
  array.last_phase = now.phase;
  if (array.loads && now.kind == LOAD)
    for (int at = 0; at < bytes; at += array.element_bytes)
      array.loads[(offset + at) / array.element_bytes]++;
  if (array.read_only) return;
  if (array.written) {
    bool is_unwritten = now.kind != STORE && now.manner != SWAPS && !array.written[offset];
    if (is_unwritten && !is_piece && !unwritten_global.kind)
      unwritten_global = fault_here("unwritten", &array, offset, bytes);
    if (now.kind != LOAD)
      for (int at = 0; at < bytes; at++) array.written[offset + at] = true;
  }
  if (!array.cells || bytes < 1 << array.cell_shift) refine_cells(array, __builtin_ctz(bytes));
  for (long at = offset; at < offset + bytes; at += 1 << array.cell_shift) {
    Cell& cell = array.cells[at >> array.cell_shift];
    if (now.kind != STORE) read_cell(array, cell, at, bytes, !is_piece);
    if (now.kind != LOAD) write_cell(array, cell, at, bytes, offset, is_piece);
  }
  if (now.kind != LOAD && threads[now.thread].undefined_from) watch_store(array, offset, bytes, {});
}
