// Shuffles, votes and `__syncwarp`. Each lane leaves a value and waits until the others have too.
#pragma once
#include "hooks.h"

constexpr uint32_t WHOEVER_IS_HERE = 0;  // the mask of `__activemask`

// For each lane of the running warp.
static struct {
  uint32_t mask;
  uint64_t offered;
  uint32_t met;            // the lanes that took part in its last call
  uint64_t values[WARP];   // what they offered; only the lowest of them holds these
  Thread undefined[WARP];  // and whether that was itself undefined
} lanes[WARP];
static bool warp_has_met;

// Whatever any of them did before, all of them now know of.
static void meet(int first_thread, uint32_t group) {
  static uint32_t latest[WARP];
  memset(latest, 0, sizeof latest);
  if (~group) {
    FOR_LANES(lane, group)
      for (int other = 0; other < WARP; other++)
        if (known_step[lane][other] > latest[other]) latest[other] = known_step[lane][other];
  }
  FOR_LANES(lane, group) latest[lane] = threads[first_thread + lane].step;
  auto& lowest = lanes[__builtin_ctz(group)];
  FOR_LANES(lane, group) {
    memcpy(known_step[lane], latest, sizeof latest);
    lanes[lane].met = group;
    lowest.values[lane] = lanes[lane].offered;
    lowest.undefined[lane] = threads[first_thread + lane];
    threads[first_thread + lane].state = READY;
  }
  warp_has_met = true;
}

// Lets go each group whose lanes have all arrived. A lane that has returned is not waited for.
static bool release_lanes(int first_thread, uint32_t waiting, uint32_t alive, bool all_wait) {
  const Thread* warp = threads + first_thread;
  bool any = false;
  int behind = -1;
  FOR_LANES(lane, waiting) {
    if (warp[lane].state != AT_WARP_CALL) continue;
    uint32_t mask = lanes[lane].mask, arrived = 0;
    if (mask == WHOEVER_IS_HERE) {
      if (behind < 0 || warp[lane].waits_at < warp[behind].waits_at) behind = lane;
      continue;
    }
    for (int other = 0; other < WARP; other++)
      arrived |= uint32_t(waiting >> other & 1 && lanes[other].mask == mask) << other;
    if (mask & alive & ~arrived) continue;
    meet(first_thread, mask & alive);
    any = true;
  }
  if (any || behind < 0 || !all_wait) return any;
  uint32_t here = 0;
  FOR_LANES(lane, waiting) here |= uint32_t(warp[lane].waits_at == warp[behind].waits_at) << lane;
  meet(first_thread, here);
  return true;
}

[[noreturn]] static void fail_to_meet(int first_thread, uint32_t waiting, uint32_t alive) {
  int lane = __builtin_ctz(waiting), absent = lane;
  uint32_t mask = lanes[lane].mask;
  FOR_LANES(other, mask & alive)
    if (absent == lane && (!(waiting >> other & 1) || lanes[other].mask != mask)) absent = other;
  auto party = [&](int lane) -> Touch {
    return {threads[first_thread + lane].wait_address, now.phase, 0, uint16_t(first_thread + lane)};
  };
  fail({"lane_elsewhere", party(lane), party(absent), nullptr, mask});
}

// Returns who took part.
static uint32_t exchange(void** frame, uint32_t mask, uint64_t value, bool names_lanes = true) {
  if (!on_device) fail(fault_here("device_call"));
  settle();
  Thread& thread = threads[now.thread];
  int lane = now.thread % WARP;
  thread.waits_at = locate(frame);
  thread.wait_address = now.address;
  if (names_lanes && !(mask >> lane & 1)) fail(fault_here("not_in_mask", nullptr, mask));
  record(thread.waits_at, BRANCH, now.address);
  lanes[lane].mask = mask;
  lanes[lane].offered = value;
  wait_in(AT_WARP_CALL);
  return lanes[lane].met;
}

extern "C" {

unsigned __activemask() { return exchange(FRAME, WHOEVER_IS_HERE, 0, false); }
void __syncwarp(unsigned mask) { exchange(FRAME, mask, 0); }

// The lanes that offer the same value as `wanted`.
unsigned emulator_match(unsigned mask, uint64_t value, uint64_t wanted) {
  uint32_t met = exchange(FRAME, mask, value), same = 0;
  const uint64_t* values = lanes[__builtin_ctz(met)].values;
  FOR_LANES(lane, met) same |= uint32_t(values[lane] == wanted) << lane;
  return same;
}

unsigned emulator_gather(unsigned mask, uint64_t value, uint64_t* values) {
  uint32_t met = exchange(FRAME, mask, value);
  memcpy(values, lanes[__builtin_ctz(met)].values, sizeof lanes[0].values);
  return met;
}

// `how` is 'i' for an index, 'u' for up, 'd' for down or 'x' for xor.
uint64_t emulator_shuffle(unsigned mask, uint64_t value, char how, int by, int width, bool is_float) {
  if (width < 1 || width > WARP || width & (width - 1))
    fail(fault_here("shuffle_width", nullptr, width));
  uint32_t met = exchange(FRAME, mask, value);
  int lane = now.thread % WARP, first = lane & -width;
  by &= WARP - 1;
  int from = how == 'i' ? first + by % width : how == 'u' ? lane - by : how == 'd' ? lane + by : lane ^ by;
  if (from >= first + width || (how == 'u' && from < first)) from = lane;
  Thread& thread = threads[now.thread];
  const auto& lowest = lanes[__builtin_ctz(met)];
  if (met >> from & 1) {
    if (const Thread& source = lowest.undefined[from]; source.undefined_from) {
      thread.undefined_from = source.undefined_from;
      thread.undefined_is_float = source.undefined_is_float;
    }
    return lowest.values[from];
  }
  // Its value is undefined, which is harmless until it is used. A NaN shows whether it is.
  if (is_float || mask >> from & 1) {
    thread.undefined_from = thread.wait_address;
    thread.undefined_is_float = is_float;
  } else {
    NOTE_ONCE("absent_lane");
  }
  return is_float ? -1 : 0;
}
}
