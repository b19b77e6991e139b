// How the runtime starts. It reads a plan, with a word and three numbers to a line: see running.py.
#pragma once
#include <signal.h>

#include "grid.h"

struct Row {
  char word[16];
  long a, b, c;
  bool is(const char* other) const { return !strcmp(word, other); }
};

static int label_count;

static void on_crash(int signal, siginfo_t* info, void* context) {
  Fault fault = fault_here(signal == SIGFPE ? "division" : signal == SIGABRT ? "abort" : "crash");
  // An address that was interrupted is not one after a call, as the others are.
  if (signal == SIGFPE) fault.by.address = (uintptr_t)info->si_addr + 1;
  if (fault.calls.count > 2) fault.calls.addresses[2] = (char*)fault.calls.addresses[2] + 1;
  fail(fault);
}

static void catch_crashes() {
  calls_here();  // its first call loads a library, which a signal handler should not
  stack_t spare = {reserve<char>(STACK_BYTES), 0, STACK_BYTES};
  sigaltstack(&spare, nullptr);
  struct sigaction action = {};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_ONSTACK | SA_SIGINFO;
  const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
  for (int signal : crashes) sigaction(signal, &action, nullptr);
}

static void read_variable(const Row& row) {
  char* shared = emulator_dynamic_shared + row.a;
  if (row.is("shared")) add_variable(shared, row.b, SHARED, label_count++);
  if (row.is("dynamic")) dynamic_shared = &add_variable(shared, MAX_SHARED_BYTES, SHARED, label_count++);
  if (row.is("device")) add_variable((char*)row.a, row.b, GLOBAL, label_count++);
  if (row.is("managed")) add_variable((char*)row.a, row.b, MANAGED, label_count++);
  if (row.is("constant")) add_variable((char*)row.a, row.b, CONSTANT, label_count++);
  if (row.is("flag") && flag_count < MAX_VARIABLES) {
    *shared = 1;  // as on a GPU, no constructor runs
    flags[flag_count++] = shared;
  }
}

// `read_more` is shown each row too.
static void start_runtime(void (*read_more)(const Row&)) {
  report = fdopen(atoi(getenv("EMULATOR_REPORT")), "w");
  setvbuf(stdout, nullptr, _IOLBF, 0);  // so that it keeps its order with stderr
  catch_crashes();
  reserve_arena();
  for (Event*& list : events) list = reserve<Event>(MAX_EVENTS + 16) + (&list - events) % 16;
  FILE* plan = fopen(getenv("EMULATOR_PLAN"), "r");
  for (Row row; fscanf(plan, "%15s %ld %ld %ld", row.word, &row.a, &row.b, &row.c) == 4;) {
    read_variable(row);
    if (read_more) read_more(row);
  }
  fclose(plan);
  if (__etext - __executable_start >= 1 << ADDRESS_BITS) refuse("sites");
}
