/* A stand-in for libcuda.so.1. It runs nothing, and answers as its environment says. */

#include <stdio.h>
#include <stdlib.h>

static int setting(const char *name, int otherwise) {
    const char *text = getenv(name);
    return text ? atoi(text) : otherwise;
}

#define SUCCEEDS(name) int name(void) { return 0; }
#define MAKES_HANDLE(name) int name(void **handle) { *handle = malloc(1); return 0; }

int cuInit(void) { return setting("MOCK_INIT_STATUS", 0); }
int cuModuleLoadDataEx(void) { return setting("MOCK_LOAD_STATUS", 999); }
int cuDriverGetVersion(int *version) { *version = setting("MOCK_VERSION", 13000); return 0; }
int cuDeviceGetCount(int *count) { *count = setting("MOCK_DEVICES", 1); return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int len) { snprintf(name, len, "Mock GPU"); return 0; }
int cuGetErrorName(int code, const char **name) { *name = "CUDA_ERROR_MOCK"; return 0; }

int cuDeviceGetAttribute(int *value, int attribute) {
    enum { MAJOR = 75, MINOR = 76 };
    int capability = setting("MOCK_CAPABILITY", 90);
    *value = attribute == MAJOR ? capability / 10 : attribute == MINOR ? capability % 10 : 1;
    return 0;
}

int cuMemAlloc_v2(void **address, size_t bytes) {
    *address = aligned_alloc(256, (bytes + 255) / 256 * 256);
    return setting("MOCK_ALLOC_STATUS", 0);
}

MAKES_HANDLE(cuDevicePrimaryCtxRetain)
MAKES_HANDLE(cuStreamCreate)
SUCCEEDS(cuDevicePrimaryCtxRelease_v2)
SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuCtxPushCurrent_v2)
SUCCEEDS(cuCtxPopCurrent_v2)
SUCCEEDS(cuMemFree_v2)
SUCCEEDS(cuMemsetD8Async)
SUCCEEDS(cuMemcpyHtoDAsync_v2)
SUCCEEDS(cuStreamSynchronize)
SUCCEEDS(cuStreamDestroy_v2)
