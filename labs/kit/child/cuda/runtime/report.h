// What the runtime tells Python: one JSON object to a line. See running.py and faults.py.
#pragma once
#include <execinfo.h>

#include "state.h"

struct Fault {
  const char* kind;
  Touch by, other;
  const Array* array;
  long offset, bytes;
  const char* detail = "";
  Calls calls;
};

static FILE* report;
static bool any_fault;

static Calls calls_here() {
  Calls calls;
  calls.count = backtrace(calls.addresses, MAX_CALLS);
  return calls;
}

static long block_of(uint32_t phase) {
  long low = 0, high = launch.block;
  while (low < high) {
    long middle = (low + high + 1) / 2;
    if (launch.block_phases[middle] <= phase) low = middle;
    else high = middle - 1;
  }
  return low;
}

static void print_calls(const char* name, const Calls& calls) {
  fprintf(report, R"("%s": [)", name);
  for (int index = 0; index < calls.count; index++)
    fprintf(report, "%s%lu", index ? ", " : "", (uintptr_t)calls.addresses[index]);
  fputs("]", report);
}

static void print_shape() {
  uint3 grid = indices.grid_size, block = indices.block_size;
  fprintf(report, R"("kernel": "%s", "grid": [%u, %u, %u], "block": [%u, %u, %u])",
          launch.kernel ? launch.kernel : "", grid.x, grid.y, grid.z, block.x, block.y, block.z);
}

static void print_touch(const char* name, const Touch& touch) {
  fprintf(report, R"("%s": {"address": %u, "block": %ld, "thread": %u, "step": %u, )", name,
          touch.address, on_device ? block_of(touch.phase) : 0, touch.thread, touch.step);
  fprintf(report, R"("store": %d, "atomic": %d}, )", touch.kind == STORE || touch.kind == ATOMIC,
          touch.kind == ATOMIC);
}

static void print_text(const char* name, const char* text) {
  fprintf(report, R"("%s": ")", name);
  for (; *text; text++)
    if (*text == '"' || *text == '\\' || uint8_t(*text) < ' ') fprintf(report, "\\u%04x", *text);
    else fputc(*text, report);
  fputs("\", ", report);
}

static const char* space_name(Space space) {
  const char* names[] = {"", "freed", "global", "managed", "pinned", "shared", "constant"};
  return names[space];
}

// `record` is "fault", "refusal" or "note".
static void print_finding(const char* record, const Fault& fault) {
  Array none = {.label = -1};
  const Array& array = fault.array ? *fault.array : none;
  fprintf(report, R"({"record": "%s", "kind": "%s", "offset": %ld, "bytes": %ld, )", record,
          fault.kind, fault.offset, fault.bytes);
  fprintf(report, R"("array": %d, "space": "%s", "array_bytes": %ld, "on_device": %d, )",
          array.label, space_name(array.space), array.bytes, on_device);
  print_text("detail", fault.detail);
  print_touch("by", fault.by);
  print_touch("other", fault.other);
  print_calls("origin", array.origin ? *array.origin : Calls{});
  fputs(", ", report);
  print_calls("calls", fault.calls);
  fputs(", ", report);
  print_shape();
  fputs("}\n", report);
  fflush(report);
}

[[noreturn]] static void finish() {
  fflush(nullptr);
  _exit(0);
}

// By the running thread, or by the host.
static Fault fault_here(const char* kind, const Array* array = nullptr, long offset = 0,
                        long bytes = 0, const char* detail = "") {
  return {kind, now, {}, array, offset, bytes, detail, calls_here()};
}

[[noreturn]] static void fail(const Fault& fault) {
  print_finding("fault", fault);
  fputs("{\"record\": \"stopped\"}\n", report);
  finish();
}

// A GPU would carry on, so the program does. A launch's later faults may only follow from its first.
static void complain(const Fault& fault) {
  if (is_exercise) fail(fault);
  if (on_device && launch.has_fault) return;
  print_finding("fault", fault);
  launch.has_fault = any_fault = true;
}

// The program may well be right, but it cannot be followed.
[[noreturn]] static void refuse(const char* kind, long size = 0, long limit = 0,
                                const char* detail = "") {
  print_finding("refusal", fault_here(kind, nullptr, size, limit, detail));
  finish();
}

#define NOTE_ONCE(kind)                                  \
  do {                                                   \
    static bool noted;                                   \
    if (!noted) print_finding("note", fault_here(kind)); \
    noted = true;                                        \
  } while (0)
