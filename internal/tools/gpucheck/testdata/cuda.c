/* A stand-in libcuda. It asks the test, through files in its working folder,
 * to show each allocation in the stand-in NVML, and waits until it has. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static size_t held, allocated;

static int hold(size_t bytes) {
    char name[64];
    snprintf(name, sizeof name, "hold-%zu", held += bytes);
    FILE *f = fopen(name, "w");
    if (!f) return 999;
    fclose(f);
    while (!access(name, F_OK)) usleep(5000);
    return 0;
}

int cuInit(unsigned flags) { return getenv("CUDA_VISIBLE_DEVICES") ? 0 : 100; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &held; return hold(400 << 20); }
int cuCtxSetCurrent(void *context) { return context == &held ? 0 : 201; }
int cuCtxSynchronize(void) { usleep(50000); return 0; }

int cuMemAlloc_v2(unsigned long long *memory, size_t bytes) {
    if (bytes > 24ULL << 30) return 2;
    *memory = 1ULL << 40;
    return hold(allocated = bytes);
}

int cuMemsetD32_v2(unsigned long long memory, unsigned pattern, size_t words) {
    return memory == 1ULL << 40 && words * 4 == allocated ? 0 : 1;
}
