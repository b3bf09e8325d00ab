// A stand-in for the CUDA driver, with two GPUs whose memory is the host's and whose kernels do nothing.
// The environment gives DRIVER_VERSION, ARCHITECTURE and HAS_POOLS.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

namespace {

constexpr int INVALID_VALUE = 1, INVALID_CONTEXT = 201, NOT_SUPPORTED = 801;
constexpr int GPUS = 2;

// A context is the address of its GPU's item.
char contexts[GPUS];
thread_local char* stack[8];
thread_local int depth = 0;

int calls_until_failure = -1, failure = 0, allocations = 0;

int setting(const char* name) { return atoi(getenv(name)); }

char* current() { return depth > 0 ? stack[depth - 1] : nullptr; }

int status() { return calls_until_failure >= 0 && calls_until_failure-- == 0 ? failure : 0; }

int status_in_context() {
    const bool is_ours = current() >= contexts && current() < contexts + GPUS;
    return is_ours ? status() : INVALID_CONTEXT;
}

int status_of_pool() { return setting("HAS_POOLS") ? status_in_context() : NOT_SUPPORTED; }

}  // namespace

// Defines a function that does `effect` unless `check` gives an error.
#define CALL(signature, check, effect) \
    extern "C" int signature {         \
        if (int error = check()) return error; \
        effect;                        \
        return 0;                      \
    }

// Makes the call after so many fail with `code`. Returns whether the failure set before is still due.
extern "C" int stand_in_fail(int after, int code) {
    const bool is_due = calls_until_failure >= 0;
    calls_until_failure = after, failure = code;
    return is_due;
}
extern "C" int stand_in_allocations() { return allocations; }

// Like a real driver, it has no words for a code of a later release.
extern "C" int cuGetErrorName(int, const char** text) { return *text = nullptr, INVALID_VALUE; }
extern "C" int cuGetErrorString(int, const char** text) { return *text = nullptr, INVALID_VALUE; }
extern "C" int cuDriverGetVersion(int* version) { return *version = setting("DRIVER_VERSION"), 0; }
extern "C" int cuCtxPopCurrent_v2(char** context) { return *context = stack[--depth], 0; }

CALL(cuInit(unsigned), status, )
CALL(cuDeviceGetCount(int* count), status, *count = GPUS)
CALL(cuDeviceGet(int* device, int ordinal), status, *device = ordinal)
CALL(cuDeviceGetName(char* name, int, int), status, strcpy(name, "stand-in"))
CALL(cuDeviceTotalMem_v2(size_t* bytes, int), status, *bytes = 1 << 30)
CALL(cuDeviceGetAttribute(int* value, int which, int), status,
     *value = which == 75 ? setting("ARCHITECTURE") / 10 : which == 76 ? setting("ARCHITECTURE") % 10 : setting("HAS_POOLS"))
CALL(cuDevicePrimaryCtxRetain(char** context, int device), status, *context = contexts + device)
CALL(cuCtxGetCurrent(char** context), status, *context = current())
CALL(cuCtxPushCurrent_v2(char* context), status, stack[depth++] = context)
CALL(cuCtxGetDevice(int* device), status_in_context, *device = current() - contexts)
CALL(cuStreamCreate(void** stream, unsigned), status_in_context, *stream = &failure)
CALL(cuStreamSynchronize(void*), status_in_context, )

CALL(cuMemAlloc_v2(void** memory, size_t bytes), status_in_context, (*memory = malloc(bytes), ++allocations))
CALL(cuMemFree_v2(void* memory), status_in_context, (free(memory), --allocations))
CALL(cuMemPoolCreate(void** pool, const void*), status_of_pool, *pool = &allocations)
CALL(cuMemPoolSetAttribute(void*, int, void*), status_of_pool, )
CALL(cuMemPoolDestroy(void*), status_of_pool, )
CALL(cuMemAllocFromPoolAsync(void** memory, size_t bytes, void*, void*), status_of_pool, *memory = malloc(bytes))
CALL(cuMemFreeAsync(void* memory, void*), status_of_pool, free(memory))
CALL(cuMemsetD8Async(void* to, unsigned char byte, size_t bytes, void*), status_in_context, memset(to, byte, bytes))
CALL(cuMemcpyHtoDAsync_v2(void* to, void* from, size_t bytes, void*), status_in_context, memcpy(to, from, bytes))
CALL(cuMemcpyDtoHAsync_v2(void* to, void* from, size_t bytes, void*), status_in_context, memcpy(to, from, bytes))
CALL(cuMemcpyDtoDAsync_v2(void* to, void* from, size_t bytes, void*), status_in_context, memcpy(to, from, bytes))

CALL(cuModuleLoadData(void** module, const char* image), status_in_context, (*module = &failure, puts(image), fflush(stdout)))
CALL(cuModuleGetFunction(void** function, void*, const char*), status_in_context, *function = &failure)
CALL(cuModuleUnload(void*), status_in_context, )
CALL(cuLaunchKernel(), status_in_context, )
