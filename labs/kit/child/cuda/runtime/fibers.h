// A stack for each thread that is under way. A thread that never waits hands its own to the next.
#pragma once
#include <ucontext.h>

#include "state.h"

constexpr long STACK_BYTES = 256 * 1024, STACK_RESERVE = 32 * 1024;

struct Fiber {
  void* resume[5];  // as `__builtin_setjmp` wants it
  char* stack;
  Fiber* next_idle;
};

static void* scheduler[5];
static Fiber* idle_fibers;
static void (*thread_body)(void*);
static void* thread_argument;

// `swapcontext` would make a system call each time, which costs more than most threads do.
[[gnu::noipa]] static void jump(void** to) { __builtin_longjmp(to, 1); }
[[gnu::noipa]] static void switch_stacks(void** from, void** to) {
  if (!__builtin_setjmp(from)) jump(to);
}

static void wait_in(State state) {
  Thread& thread = threads[now.thread];
  thread.state = state;
  switch_stacks(thread.fiber->resume, scheduler);
}

// Before g++ 12, nothing else gives a variable that is never set a value that shows. This is a NaN.
[[gnu::noipa]] static void poison_stack() {
  char below[16 * 1024];
  memset(below, 0xff, sizeof below);
  __asm__ volatile("" : : "r"(below) : "memory");
}

static void run_threads() {
  for (;;) {
    if (__GNUC__ < 12) poison_stack();
    thread_body(thread_argument);
    wait_in(RETURNED);
  }
}

[[gnu::noipa]] static void start_fiber(Fiber& fiber) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {fiber.stack, 0, STACK_BYTES};
  makecontext(&context, run_threads, 0);
  setcontext(&context);
}

// Until it waits or returns.
[[gnu::noipa]] static void run_on_fiber(Thread& thread) {
  if (!thread.fiber && idle_fibers) {
    thread.fiber = idle_fibers;
    idle_fibers = idle_fibers->next_idle;
  }
  if (thread.fiber) {
    stack = thread.fiber->stack;
    switch_stacks(scheduler, thread.fiber->resume);
  } else {
    static Fiber fibers[MAX_THREADS];
    // The odd spacing keeps the tops of the stacks in different sets of the cache.
    constexpr long SPACING = STACK_BYTES + 4096 + 320;
    static char* stacks = reserve<char>(MAX_THREADS * SPACING);
    static int count;
    thread.fiber = &fibers[count];
    stack = thread.fiber->stack = stacks + count++ * SPACING;
    if (!__builtin_setjmp(scheduler)) start_fiber(*thread.fiber);
  }
  if (thread.state != RETURNED) return;
  thread.fiber->next_idle = idle_fibers;
  idle_fibers = thread.fiber;
  thread.fiber = nullptr;
}
