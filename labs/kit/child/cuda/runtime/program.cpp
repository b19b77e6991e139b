// The host's side of a whole program: its memory, its copies and its launches. Everything is done
// at once, in the order that it is asked for. include/emulator/host.h has the calls as CUDA names them.
#include <time.h>

#include "plan.h"

constexpr long MAX_ALLOCATED_BYTES = 512L << 20;
enum Direction { HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, INFERRED };

static long allocated_bytes;
static uint32_t synchronised_phase;
static bool copies_are_pending;

// Before any constructor of the program's.
[[gnu::constructor(101)]] static void start_program() { start_runtime(nullptr); }

static void require_host() {
  if (on_device) refuse("uncovered", 0, 0, "a call of CUDA's runtime from inside a kernel");
}

static Array* array_at(const void* address) {
  Array* array = allocation_near(address);
  if (array) return array->space ? array : nullptr;
  return variable_at((const char*)address, 0);
}

static bool is_unfinished(const Array& array, long offset, Kind kind) {
  if (array.copy_begin <= offset && offset < array.copy_end) return true;
  if (array.last_phase <= synchronised_phase || !array.cells) return false;
  const Cell& cell = array.cells[offset >> array.cell_shift];
  return cell.write.phase > synchronised_phase || (kind == STORE && cell.read.phase > synchronised_phase);
}

static void host_access(const char* address, long bytes, Kind kind) {
  Array* array = array_at(address);
  if (!array || !bytes) return;
  long offset = address - array->start;
  now.kind = kind;
  const char* flaw = array->space == FREED                               ? "freed"
                     : array->space != MANAGED && array->space != PINNED ? "device_pointer"
                     : offset < 0 || offset + bytes > array->bytes       ? "bounds"
                                                                         : nullptr;
  if (flaw) fail(fault_here(flaw, array, offset, bytes));
  if (!any_fault && is_unfinished(*array, offset, kind))
    complain(fault_here("unsynchronised", array, offset, bytes));
}

// The host's own allocations, so that a copy which overruns one is noticed. One may displace another.
constexpr int HEAP_SLOTS = 1021;
static struct Block { const char* start; size_t bytes; } heap[HEAP_SLOTS];

static void* remembered(void* start, size_t bytes) {
  if (on_device) refuse("uncovered", 0, 0, "`malloc` or `new` inside a kernel");
  if (bytes > 2 * MAX_ALLOCATED_BYTES) refuse("memory", bytes, MAX_ALLOCATED_BYTES);
  heap[uintptr_t(start) % HEAP_SLOTS] = {(char*)start, bytes};
  return start;
}

static void* forgotten(void* start) {
  if (Array* array = allocation_near(start)) fail(fault_here("host_free", array));
  Block& block = heap[uintptr_t(start) % HEAP_SLOTS];
  if (block.start == start) block = {};
  return start;
}

// One end of a copy, or what is set.
static bool is_inside(const char* address, size_t bytes, const char* call, bool is_store) {
  now.kind = is_store ? STORE : LOAD;
  Array host = {.label = -1};
  const Array* array = array_at(address);
  for (const Block* block = heap; !array && block < heap + HEAP_SLOTS; block++)
    if (uintptr_t(address - block->start) < block->bytes) {
      host.start = (char*)block->start;
      host.bytes = block->bytes;
      array = &host;
    }
  long offset = array ? address - array->start : 0;
  const char* flaw = !address                ? "copy_null"
                     : !array                ? nullptr
                     : array->space == FREED ? "copy_freed"
                     : offset < 0 || offset > array->bytes || bytes > size_t(array->bytes - offset)
                         ? "copy_bounds"
                         : nullptr;
  if (flaw) complain(fault_here(flaw, array, offset, bytes, call));
  return !flaw;
}

static bool is_on_side(const char* address, bool wants_device, const char* call, bool is_store) {
  now.kind = is_store ? STORE : LOAD;
  const Array* array = array_at(address);
  if (array && (array->space == MANAGED || array->space == PINNED)) return true;
  bool is_variable = array >= variables && !array->address_known;
  if (!is_variable && (array != nullptr) == wants_device) return true;
  complain(fault_here(is_variable ? "copy_symbol" : "copy_direction", array, 0, 0, call));
  return false;
}

extern "C" {

// building.py has the linker send the program's allocations through these.
void *__real_malloc(size_t), *__real_calloc(size_t, size_t), *__real_realloc(void*, size_t);
void *__real__Znwm(size_t), *__real__Znam(size_t), __real_free(void*);
void* __wrap_malloc(size_t bytes) { return remembered(__real_malloc(bytes), bytes); }
void* __wrap_calloc(size_t count, size_t each) { return remembered(__real_calloc(count, each), count * each); }
void* __wrap_realloc(void* old, size_t bytes) { return remembered(__real_realloc(forgotten(old), bytes), bytes); }
void* __wrap__Znwm(size_t bytes) { return remembered(__real__Znwm(bytes), bytes); }
void* __wrap__Znam(size_t bytes) { return remembered(__real__Znam(bytes), bytes); }
void __wrap_free(void* start) { __real_free(forgotten(start)); }
void __wrap__ZdlPv(void* start) { __wrap_free(start); }
void __wrap__ZdaPv(void* start) { __wrap_free(start); }
void __wrap__ZdlPvm(void* start) { __wrap_free(start); }
void __wrap__ZdaPvm(void* start) { __wrap_free(start); }

void emulator_synchronise() {
  require_host();
  synchronised_phase = now.phase;
  for (int slot = 0; copies_are_pending && slot < slot_count; slot++) arrays[slot].copy_end = 0;
  copies_are_pending = false;
}

// `where` is 'd' for the device, 'm' for managed or 'p' for pinned. Null if no GPU has the room.
void* emulator_allocate(size_t bytes, char where) {
  require_host();
  if (bytes > 1L << 40) return complain(fault_here("huge_allocation", nullptr, bytes)), nullptr;
  allocated_bytes += bytes;
  if (allocated_bytes > MAX_ALLOCATED_BYTES) refuse("memory", allocated_bytes, MAX_ALLOCATED_BYTES);
  Array& array = allocate(bytes, where == 'd' ? GLOBAL : where == 'm' ? MANAGED : PINNED, -1);
  array.origin = (Calls*)__real_malloc(sizeof(Calls));
  *array.origin = calls_here();
  if (where == 'd') array.written = reserve<char>(bytes);
  return array.start;
}

bool emulator_free(void* start, bool is_pinned, const char* call) {
  emulator_synchronise();
  if (!start) return true;
  Array* array = allocation_near(start);
  if (!array || array->start != start || array->space == FREED || (array->space == PINNED) != is_pinned) {
    complain(fault_here("bad_free", array && array->space ? array : nullptr, 0, 0, call));
    return false;
  }
  mmap(start, array->bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
  drop_cells(*array);
  release(array->written, array->bytes);
  array->written = nullptr;
  array->space = FREED;
  allocated_bytes -= array->bytes;
  return true;
}

bool emulator_copy(char* to, const char* from, size_t bytes, int direction, bool waits, const char* call) {
  require_host();
  if (!bytes) return true;
  if (!is_inside(to, bytes, call, true) || !is_inside(from, bytes, call, false)) return false;
  if (direction != INFERRED &&
      !(is_on_side(to, direction & HOST_TO_DEVICE, call, true) &&
        is_on_side(from, direction & DEVICE_TO_HOST, call, false)))
    return false;
  memmove(to, from, bytes);
  Array *target = array_at(to), *source = array_at(from);
  if (target && target->written) {
    char* written = target->written + (to - target->start);
    if (source && source->written) memmove(written, source->written + (from - source->start), bytes);
    else memset(written, true, bytes);
  }
  bool leaves_the_device = source && source->written && !(target && target->written);
  if (leaves_the_device && memchr(source->written + (from - source->start), false, bytes))
    NOTE_ONCE("copied_unset");
  // A copy into ordinary memory waits, even if it is asked not to.
  if (waits || !target) emulator_synchronise();
  else if (target->space == PINNED && source && source->space != PINNED) {
    long begin = to - target->start;
    if (begin != target->copy_end || !begin) target->copy_begin = begin;
    target->copy_end = begin + bytes;
    copies_are_pending = true;
  }
  return true;
}

bool emulator_fill(char* to, int value, size_t bytes, const char* call) {
  require_host();
  if (!bytes) return true;
  if (!is_inside(to, bytes, call, true) || !is_on_side(to, true, call, true)) return false;
  memset(to, value, bytes);
  if (Array* target = array_at(to); target->written)
    memset(target->written + (to - target->start), true, bytes);
  return true;
}

// Its size, or 0 if it is no variable of the device's.
size_t emulator_symbol(const void* symbol, const char* call) {
  Array* array = variable_at((const char*)symbol, 0);
  if (!array || array->start != symbol) return complain(fault_here("not_a_symbol", nullptr, 0, 0, call)), 0;
  array->address_known = true;
  return array->bytes;
}

bool emulator_allow_shared(long bytes) {
  if (bytes > MAX_SHARED_BYTES) return complain(fault_here("large_shared", nullptr, bytes, MAX_SHARED_BYTES)), false;
  if (bytes >= shared_allowance) shared_allowance = bytes + (bytes == STATIC_SHARED_BYTES);
  return true;
}

bool emulator_run(const uint3* shape, size_t shared_bytes, void* stream, void (*body)(void*), void* argument) {
  static void* first_stream = stream;
  if (stream != first_stream) NOTE_ONCE("streams");
  return run_grid(shape[0], shape[1], shared_bytes, body, argument);
}

double emulator_milliseconds() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

void emulator_note_time() { NOTE_ONCE("elapsed"); }
}
