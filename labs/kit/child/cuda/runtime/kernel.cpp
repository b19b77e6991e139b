// The host of a kernel that has none of its own. It makes one launch, on arrays that are in files.
#include <fcntl.h>

#include "plan.h"

constexpr int MAX_ARGUMENTS = 256, ARGUMENT_WORDS = 512;

extern "C" {
void emulator_launch(void* arguments);
const char* emulator_parameters();
}

static uint3 grid, block;
static long shared_bytes;
alignas(16) static long words[MAX_ARGUMENTS][ARGUMENT_WORDS];
static void* arguments[MAX_ARGUMENTS];

static void host_access(const char*, long, Kind) {}

static char* map_file(int label, const char* suffix, long bytes, char* where) {
  char name[32];
  snprintf(name, sizeof name, "%d.%s", label, suffix);
  int flags = MAP_SHARED | (where ? MAP_FIXED : 0);
  if (bytes) where = (char*)mmap(where, bytes, PROT_READ | PROT_WRITE, flags, open(name, O_RDWR), 0);
  if (where == MAP_FAILED) perror(name), _exit(1);
  return where;
}

static void read_launch(const Row& row) {
  uint3 size = {unsigned(row.a), unsigned(row.b), unsigned(row.c)};
  if (row.is("exercise")) is_exercise = true;
  if (row.is("grid")) grid = size;
  if (row.is("block")) block = size;
  if (row.is("shared_bytes")) shared_bytes = row.a;
  if (row.is("word")) words[row.a][row.b] = row.c;
  if (row.is("pointer")) words[row.a][0] = long(arrays[row.b].start + row.c);
  if (!row.is("global")) return;
  Array& array = allocate(row.a, GLOBAL, label_count++);
  map_file(array.label, "values", array.bytes, array.start);
  array.element_bytes = row.b;
  array.read_only = !row.c;
  if (is_exercise) array.loads = (uint32_t*)map_file(array.label, "loads", row.a / row.b * 4, nullptr);
}

int main() {
  start_runtime(read_launch);
  fprintf(report, "{\"record\": \"parameters\", \"types\": \"%s\"}\n", emulator_parameters());
  for (int index = 0; index < MAX_ARGUMENTS; index++) arguments[index] = words[index];
  if (shared_bytes > STATIC_SHARED_BYTES) shared_allowance = MAX_SHARED_BYTES;
  run_grid(grid, block, shared_bytes, emulator_launch, arguments);
  finish();
}
