//go:build cgo

package nvml

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// dlerror belongs to the thread, so it is read in the same call.
static void *open_library(const char *name, int flags, char **why) {
	void *handle = dlopen(name, flags);
	if (!handle) {
		const char *text = dlerror();
		*why = strdup(text ? text : "dlopen failed");
	}
	return handle;
}

static void *find(void *handle, const char *name) {
	return dlsym(handle ? handle : RTLD_DEFAULT, name);
}
*/
import "C"

import (
	"errors"
	"slices"
	"unsafe"
)

// object is a loaded shared object. The zero object stands for the process's
// global scope, where the binding's calls are resolved.
type object struct{ handle unsafe.Pointer }

// dlopen loads an object for good, but keeps its symbols out of the global
// scope. It must never be unloaded: the binding's calls are bound on first use,
// and would point into nothing after a Close and a second Open.
func dlopen(name string) (object, error) { return dlopenWith(name, C.RTLD_LOCAL) }

func dlopenWith(name string, scope C.int) (object, error) {
	cname := C.CString(name)
	defer C.free(unsafe.Pointer(cname))
	var why *C.char
	handle := C.open_library(cname, scope|C.RTLD_LAZY|C.RTLD_NODELETE, &why)
	if handle == nil {
		defer C.free(unsafe.Pointer(why))
		return object{}, errors.New(C.GoString(why))
	}
	return object{handle}, nil
}

func (o object) address(symbol string) unsafe.Pointer {
	cname := C.CString(symbol)
	defer C.free(unsafe.Pointer(cname))
	return C.find(o.handle, cname)
}

// has reports whether the object exports one of the symbols.
func (o object) has(symbols ...string) bool {
	return slices.ContainsFunc(symbols, func(symbol string) bool { return o.address(symbol) != nil })
}

// promote adds a loaded object's symbols to the global scope.
func promote(name string) error {
	_, err := dlopenWith(name, C.RTLD_GLOBAL)
	return err
}
