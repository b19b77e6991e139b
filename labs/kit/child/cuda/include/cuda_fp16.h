#pragma once
#include "emulator/narrow.h"

EMULATED_NARROW(__half, __half2, half)
typedef __half half;
typedef __half2 half2;
