// CUDA's runtime calls, for one H100. runtime/program.cpp carries them out.
#pragma once

extern "C" {
void emulator_synchronise(), emulator_note_time();
void* emulator_allocate(size_t bytes, char where);
bool emulator_free(void* start, bool is_pinned, const char* call);
bool emulator_copy(void* to, const void* from, size_t bytes, int direction, bool waits, const char* call);
bool emulator_fill(void* to, int value, size_t bytes, const char* call);
size_t emulator_symbol(const void* symbol, const char* call);
bool emulator_allow_shared(long bytes);
bool emulator_run(const dim3* shape, size_t shared_bytes, void* stream, void (*body)(void*), void* argument);
double emulator_milliseconds();
}

#define CUDART_VERSION 13000
#define CUDART_CB
enum cudaError { cudaSuccess, cudaErrorInvalidValue, cudaErrorMemoryAllocation,
                 cudaErrorInvalidConfiguration = 9, cudaErrorInvalidDevice = 101, cudaErrorNotReady = 600 };
typedef cudaError cudaError_t;
enum cudaMemcpyKind { cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost,
                      cudaMemcpyDeviceToDevice, cudaMemcpyDefault };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize,
                         cudaFuncAttributePreferredSharedMemoryCarveout };
enum { cudaStreamDefault, cudaStreamNonBlocking, cudaEventDefault = 0, cudaEventBlockingSync,
       cudaEventDisableTiming, cudaHostAllocDefault = 0, cudaHostAllocPortable, cudaHostAllocMapped,
       cudaHostAllocWriteCombined = 4, cudaDeviceMapHost = 8, cudaMemAttachGlobal = 1,
       cudaCpuDeviceId = -1, cudaSharedmemCarveoutMaxL1 = 0, cudaSharedmemCarveoutMaxShared = 100 };
enum cudaFuncCache { cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1 };
typedef struct CUstream_st {}* cudaStream_t;
typedef struct CUevent_st { double milliseconds; }* cudaEvent_t;

struct cudaDeviceProp {
  char name[256] = "NVIDIA H100 (emulated)";
  int major = 9, minor = 0, multiProcessorCount = 132, warpSize = 32;
  int maxThreadsPerBlock = 1024, maxThreadsPerMultiProcessor = 2048, maxBlocksPerMultiProcessor = 32;
  int maxThreadsDim[3] = {1024, 1024, 64}, maxGridSize[3] = {INT_MAX, 65535, 65535};
  int regsPerBlock = 65536, regsPerMultiprocessor = 65536, l2CacheSize = 50 << 20;
  int clockRate = 1980000, memoryClockRate = 2619000, memoryBusWidth = 5120;
  int asyncEngineCount = 3, concurrentKernels = 1, deviceOverlap = 1, integrated = 0;
  int managedMemory = 1, canMapHostMemory = 1, unifiedAddressing = 1;
  size_t totalGlobalMem = 80ul << 30, totalConstMem = 65536, sharedMemPerBlock = 48 << 10;
  size_t sharedMemPerBlockOptin = 227 << 10, sharedMemPerMultiprocessor = 228 << 10;
};

// Each attribute's number is its value.
enum cudaDeviceAttr {
  cudaDevAttrComputeCapabilityMajor = 9, cudaDevAttrComputeCapabilityMinor = 0,
  cudaDevAttrMultiProcessorCount = 132, cudaDevAttrWarpSize = 32, cudaDevAttrMaxThreadsPerBlock = 1024,
  cudaDevAttrMaxThreadsPerMultiProcessor = 2048, cudaDevAttrMaxSharedMemoryPerBlock = 48 << 10,
  cudaDevAttrMaxSharedMemoryPerBlockOptin = 227 << 10, cudaDevAttrClockRate = 1980000,
  cudaDevAttrMemoryClockRate = 2619000, cudaDevAttrGlobalMemoryBusWidth = 5120,
};

namespace emulator {

inline cudaError_t last_error;

inline cudaError_t outcome(bool worked, cudaError_t error = cudaErrorInvalidValue) {
  return worked ? cudaSuccess : last_error = error;
}

template <class T> cudaError_t allocate(T** start, size_t bytes, char where) {
  *start = (T*)emulator_allocate(bytes, where);
  return outcome(*start, cudaErrorMemoryAllocation);
}

inline cudaError_t synchronise() { return emulator_synchronise(), cudaSuccess; }

// translation.py turns `kernel<<<grid, block>>>(a, b)` into `Launch(grid, block).of(kernel)(a, b)`.
struct Launch {
  dim3 shape[2];
  size_t shared_bytes;
  cudaStream_t stream;
  Launch(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t stream = nullptr)
      : shape{grid, block}, shared_bytes(shared_bytes), stream(stream) {}

  template <class Kernel> auto of(Kernel kernel) {
    return [=, *this](auto... arguments) {
      auto thread = [&] { kernel(arguments...); };
      auto body = [](void* it) { (*(decltype(thread)*)it)(); };
      outcome(emulator_run(shape, shared_bytes, stream, body, &thread), cudaErrorInvalidConfiguration);
    };
  }
};

}  // namespace emulator

template <class T> cudaError_t cudaMalloc(T** start, size_t bytes) { return emulator::allocate(start, bytes, 'd'); }
template <class T> cudaError_t cudaMallocAsync(T** start, size_t bytes, cudaStream_t) { return cudaMalloc(start, bytes); }
template <class T> cudaError_t cudaMallocManaged(T** start, size_t bytes, unsigned = 1) { return emulator::allocate(start, bytes, 'm'); }
template <class T> cudaError_t cudaMallocHost(T** start, size_t bytes, unsigned = 0) { return emulator::allocate(start, bytes, 'p'); }
template <class T> cudaError_t cudaHostAlloc(T** start, size_t bytes, unsigned) { return cudaMallocHost(start, bytes); }
template <class T> cudaError_t cudaHostGetDevicePointer(T** to, void* start, unsigned) { return *to = (T*)start, cudaSuccess; }
template <class T> cudaError_t cudaMallocPitch(T** start, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(start, *pitch * height);
}
inline cudaError_t cudaFree(void* start) { return emulator::outcome(emulator_free(start, false, "cudaFree")); }
inline cudaError_t cudaFreeAsync(void* start, cudaStream_t) { return cudaFree(start); }
inline cudaError_t cudaFreeHost(void* start) { return emulator::outcome(emulator_free(start, true, "cudaFreeHost")); }

inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return emulator::outcome(emulator_copy(to, from, bytes, kind, true, "cudaMemcpy"));
}
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t = 0) {
  return emulator::outcome(emulator_copy(to, from, bytes, kind, false, "cudaMemcpyAsync"));
}
inline cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                size_t width, size_t height, cudaMemcpyKind kind) {
  for (size_t row = 0; row < height; row++)
    if (!emulator_copy((char*)to + row * to_pitch, (const char*)from + row * from_pitch, width, kind, true, "cudaMemcpy2D"))
      return emulator::outcome(false);
  return cudaSuccess;
}
inline cudaError_t cudaMemset(void* to, int value, size_t bytes) { return emulator::outcome(emulator_fill(to, value, bytes, "cudaMemset")); }
inline cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t = 0) { return cudaMemset(to, value, bytes); }
template <class... Where> cudaError_t cudaMemPrefetchAsync(const void*, size_t, Where...) { return cudaSuccess; }

template <class T> cudaError_t cudaGetSymbolAddress(void** to, const T& symbol) {
  *to = (void*)&symbol;
  return emulator::outcome(emulator_symbol(*to, "cudaGetSymbolAddress"));
}
template <class T> cudaError_t cudaMemcpyToSymbol(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                                                  cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  const char* call = "cudaMemcpyToSymbol";
  return emulator::outcome(emulator_symbol((void*)&symbol, call) && emulator_copy((char*)&symbol + offset, from, bytes, kind, true, call));
}
template <class T> cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                                    cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  const char* call = "cudaMemcpyFromSymbol";
  return emulator::outcome(emulator_symbol((void*)&symbol, call) && emulator_copy(to, (char*)&symbol + offset, bytes, kind, true, call));
}

inline cudaError_t cudaDeviceSynchronize() { return emulator::synchronise(); }
inline cudaError_t cudaDeviceReset() { return emulator::synchronise(); }
inline cudaError_t cudaStreamCreate(cudaStream_t* stream) { return *stream = new CUstream_st, cudaSuccess; }
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) { return cudaStreamCreate(stream); }
inline cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return emulator::synchronise(); }
inline cudaError_t cudaStreamQuery(cudaStream_t) { return emulator::synchronise(); }
inline cudaError_t cudaLaunchHostFunc(cudaStream_t, void (*function)(void*), void* data) {
  return emulator_synchronise(), function(data), cudaSuccess;
}
inline cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned = 0) { return cudaSuccess; }
inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned = 0) { return *event = new CUevent_st(), cudaSuccess; }
inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return cudaEventCreate(event); }
inline cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }
inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t = 0) { return event->milliseconds = emulator_milliseconds(), cudaSuccess; }
inline cudaError_t cudaEventSynchronize(cudaEvent_t) { return emulator::synchronise(); }
inline cudaError_t cudaEventQuery(cudaEvent_t) { return emulator::synchronise(); }
inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  emulator_note_time();
  *milliseconds = end->milliseconds - start->milliseconds;
  return cudaSuccess;
}

inline cudaError_t cudaPeekAtLastError() { return emulator::last_error; }
inline cudaError_t cudaGetLastError() {
  cudaError_t error = emulator::last_error;
  emulator::last_error = cudaSuccess;
  return error;
}
inline const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaSuccess                     ? "no error"
         : error == cudaErrorMemoryAllocation     ? "out of memory"
         : error == cudaErrorInvalidConfiguration ? "invalid configuration argument"
         : error == cudaErrorInvalidDevice        ? "invalid device ordinal"
                                                  : "invalid argument";
}
inline const char* cudaGetErrorName(cudaError_t error) { return error ? cudaGetErrorString(error) : "cudaSuccess"; }

inline cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
inline cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
inline cudaError_t cudaSetDevice(int device) { return emulator::outcome(device == 0, cudaErrorInvalidDevice); }
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) { return *properties = {}, cudaSuccess; }
inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) { return *value = attribute, cudaSuccess; }
inline cudaError_t cudaMemGetInfo(size_t* free, size_t* total) { return *free = *total = 80ul << 30, cudaSuccess; }
inline cudaError_t cudaDriverGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
inline cudaError_t cudaRuntimeGetVersion(int* version) { return cudaDriverGetVersion(version); }
inline cudaError_t cudaSetDeviceFlags(unsigned) { return cudaSuccess; }
inline cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }
template <class Kernel> cudaError_t cudaFuncSetCacheConfig(Kernel, cudaFuncCache) { return cudaSuccess; }
inline cudaError_t cudaProfilerStart() { return cudaSuccess; }
inline cudaError_t cudaProfilerStop() { return cudaSuccess; }
template <class Kernel> cudaError_t cudaFuncSetAttribute(Kernel, cudaFuncAttribute attribute, int value) {
  return emulator::outcome(attribute != cudaFuncAttributeMaxDynamicSharedMemorySize || emulator_allow_shared(value));
}
