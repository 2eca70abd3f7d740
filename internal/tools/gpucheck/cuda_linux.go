//go:build cgo

package main

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>

typedef unsigned long long pointer;

static void *cuda;
static char failure[512];

// Each function returns NULL, or what went wrong.
#define CALL(name, parameters, ...) do { \
	int (*f) parameters = dlsym(cuda, #name); \
	if (!f) return "libcuda.so.1 has no " #name; \
	int code = f(__VA_ARGS__); \
	if (code) { \
		snprintf(failure, sizeof failure, #name " failed with CUDA error %d", code); \
		return failure; \
	} \
} while (0)

static const char *start(void) {
	int device;
	void *context;
	if (!(cuda = dlopen("libcuda.so.1", RTLD_NOW))) return dlerror();
	CALL(cuInit, (unsigned), 0);
	CALL(cuDeviceGet, (int *, int), &device, 0);
	CALL(cuDevicePrimaryCtxRetain, (void **, int), &context, device);
	CALL(cuCtxSetCurrent, (void *), context);
	return NULL;
}

static const char *allocate(pointer *memory, size_t bytes) {
	CALL(cuMemAlloc_v2, (pointer *, size_t), memory, bytes);
	return NULL;
}

// Several fills are queued at a time, so that the card never waits for us.
static const char *fill(pointer memory, size_t bytes, unsigned pattern) {
	for (int i = 0; i < 16; i++)
		CALL(cuMemsetD32_v2, (pointer, unsigned, size_t), memory, i & 1 ? pattern : ~pattern, bytes / 4);
	CALL(cuCtxSynchronize, (void));
	return NULL;
}
*/
import "C"

import "errors"

func cudaStart() error { return cudaError(C.start()) }

func cudaAllocate(bytes uint64) (uint64, error) {
	var memory C.pointer
	err := cudaError(C.allocate(&memory, C.size_t(bytes)))
	return uint64(memory), err
}

func cudaFill(memory, bytes uint64, pattern uint32) error {
	return cudaError(C.fill(C.pointer(memory), C.size_t(bytes), C.uint(pattern)))
}

func cudaError(text *C.char) error {
	if text == nil {
		return nil
	}
	return errors.New(C.GoString(text))
}
