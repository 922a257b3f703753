/* A stand-in for libcuda.so.1. It runs no kernel, and answers as its environment says.
   A variable that is named after a function gives the status with which that one fails. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OUT_OF_MEMORY = 2, INVALID_CONTEXT = 201, NOT_FOUND = 500, NOT_READY = 600 };

static int setting(const char *name, int otherwise) {
    const char *text = getenv(name);
    return text ? atoi(text) : otherwise;
}

/* Each thread has a stack of contexts, whose top is the current one. */
static char primary;
static _Thread_local void *contexts[16];
static _Thread_local int depth;

#define STATUS setting(__func__, 0)
#define STATUS_IN_CONTEXT (contexts[depth] == &primary ? STATUS : INVALID_CONTEXT)
#define DOES_NOTHING(name) int name(void) { return STATUS_IN_CONTEXT; }
#define MAKES_HANDLE(name) int name(void **handle) { *handle = malloc(1); return STATUS_IN_CONTEXT; }

int cuInit(void) { return STATUS; }
int cuDriverGetVersion(int *version) { *version = setting("MOCK_VERSION", 13000); return STATUS; }
int cuDeviceGetCount(int *count) { *count = setting("MOCK_DEVICES", 1); return STATUS; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return STATUS; }
int cuDeviceGetName(char *name, int len) { snprintf(name, len, "Mock GPU"); return STATUS; }
int cuGetErrorName(int code, const char **name) { *name = "CUDA_ERROR_MOCK"; return 0; }

int cuDeviceGetAttribute(int *value, int attribute) {
    enum { KERNEL_EXEC_TIMEOUT = 17, MAJOR = 75, MINOR = 76, SHARED_PER_SM = 81, SHARED_OPT_IN = 97 };
    int capability = setting("MOCK_CAPABILITY", 90);
    switch (attribute) {
    case KERNEL_EXEC_TIMEOUT: *value = setting("MOCK_DISPLAY", 0); break;
    case MAJOR: *value = capability / 10; break;
    case MINOR: *value = capability % 10; break;
    case SHARED_PER_SM: case SHARED_OPT_IN: *value = 64 << 10; break;
    default: *value = 1;
    }
    return STATUS;
}

static int retained;

int mock_retained(void) { return retained; }
int cuDevicePrimaryCtxRetain(void **context) { *context = &primary; retained += !STATUS; return STATUS; }
int cuDevicePrimaryCtxRelease_v2(void) { retained--; return STATUS; }
int cuCtxCreate_v2(void **context) { *context = contexts[++depth] = malloc(1); return 0; }
int cuCtxGetCurrent(void **context) { *context = contexts[depth]; return 0; }
int cuCtxSetCurrent(void *context) { contexts[depth ? depth : ++depth] = context; return 0; }
int cuCtxPushCurrent_v2(void *context) { contexts[++depth] = context; return 0; }
int cuCtxPopCurrent_v2(void **context) { *context = contexts[depth--]; return 0; }
int cuCtxGetLimit(size_t *value) { *value = 1024; return STATUS_IN_CONTEXT; }
int cuCtxSetLimit(void) { return STATUS_IN_CONTEXT; }

/* Allocations abut, as they do on a card. */
int cuMemAlloc_v2(void **address, size_t bytes) {
    static _Alignas(256) char memory[64 << 20];
    static size_t used;
    if (bytes > sizeof memory - used) return OUT_OF_MEMORY;
    *address = memory + used;
    used += (bytes + 255) / 256 * 256;
    return STATUS_IN_CONTEXT;
}

int cuMemAllocFromPoolAsync(void **address, size_t bytes) { return STATUS ? STATUS : cuMemAlloc_v2(address, bytes); }
int cuMemHostAlloc(void **address, size_t bytes) { *address = aligned_alloc(256, bytes); return STATUS_IN_CONTEXT; }
int cuMemFreeHost(void *address) { free(address); return STATUS_IN_CONTEXT; }
int cuMemGetInfo_v2(size_t *unused, size_t *total) { *unused = *total = (size_t)8 << 30; return STATUS_IN_CONTEXT; }

/* The copies that this thread has queued, which happen only when it waits. */
static _Thread_local struct { void *to, *from; size_t bytes; } copies[64];
static _Thread_local int queued_copies;

static void make_copies(void) {
    for (int i = 0; i < queued_copies; i++) memcpy(copies[i].to, copies[i].from, copies[i].bytes);
    queued_copies = 0;
}

/* Whether work has been queued since the last wait, and how often a stream has waited for an event. */
static int unfinished, follows;

#define QUEUED (unfinished = 1, STATUS_IN_CONTEXT)
#define QUEUES(name) int name(void) { return QUEUED; }
#define WAITS(name) int name(void) { unfinished = 0; make_copies(); return STATUS_IN_CONTEXT; }

int mock_unfinished(void) { return unfinished; }
int mock_follows(void) { return follows; }
int cuStreamWaitEvent(void) { follows++; return QUEUED; }
int cuMemsetD8Async(void *to, char value, size_t bytes) { memset(to, value, bytes); return QUEUED; }
int cuEventElapsedTime(float *milliseconds) { *milliseconds = 1; return unfinished ? NOT_READY : STATUS_IN_CONTEXT; }
int cuFuncGetAttribute(int *value) { *value = 0; return STATUS_IN_CONTEXT; }
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks) { *blocks = 4; return STATUS_IN_CONTEXT; }

int cuMemcpyAsync(void *to, void *from, size_t bytes) {
    copies[queued_copies++] = (__typeof__(*copies)){to, from, bytes};
    return QUEUED;
}

/* With MOCK_FULL, a launch finds no memory until the pool has given some back. */
static int is_trimmed;

int cuMemPoolTrimTo(void) { is_trimmed = 1; return STATUS_IN_CONTEXT; }

/* A launch of 777 blocks returns after one of 888, or fails after half a minute. */
static _Atomic int is_blocked;

int mock_is_blocked(void) { return is_blocked; }
int cuLaunchKernel(void *function, unsigned blocks) {
    if (setting("MOCK_FULL", 0) && !is_trimmed) return OUT_OF_MEMORY;
    if (blocks == 777 || blocks == 888) is_blocked = blocks == 777;
    for (int ms = 0; blocks == 777 && is_blocked; ms++) {
        if (ms == 30000) return NOT_READY;
        usleep(1000);
    }
    return QUEUED;
}

QUEUES(cuLaunchCooperativeKernel)
QUEUES(cuEventRecord)
WAITS(cuCtxSynchronize)
WAITS(cuStreamSynchronize)
WAITS(cuEventSynchronize)
MAKES_HANDLE(cuStreamCreate)
MAKES_HANDLE(cuEventCreate)
MAKES_HANDLE(cuMemPoolCreate)
MAKES_HANDLE(cuModuleLoadDataEx)
MAKES_HANDLE(cuModuleGetFunction)
DOES_NOTHING(cuFuncSetAttribute)
DOES_NOTHING(cuModuleUnload)
int cuModuleGetGlobal_v2(void) { return NOT_FOUND; }
DOES_NOTHING(cuMemFree_v2)
DOES_NOTHING(cuMemFreeAsync)
DOES_NOTHING(cuMemPoolSetAttribute)
DOES_NOTHING(cuMemPoolGetAttribute)
DOES_NOTHING(cuMemPoolDestroy)
DOES_NOTHING(cuStreamQuery)
DOES_NOTHING(cuStreamDestroy_v2)
DOES_NOTHING(cuEventQuery)
DOES_NOTHING(cuEventDestroy_v2)
