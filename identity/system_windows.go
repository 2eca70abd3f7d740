package identity

import (
	"fmt"
	"io/fs"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

func (*stat) addSystem(fs.FileInfo) {}

func (h *Host) addSystem() {
	v := windows.RtlGetVersion()
	h.Kernel = fmt.Sprintf("%d.%d.%d", v.MajorVersion, v.MinorVersion, v.BuildNumber)
	if key, err := registry.OpenKey(registry.LOCAL_MACHINE, `HARDWARE\DESCRIPTION\System\CentralProcessor\0`, registry.QUERY_VALUE); err == nil {
		name, _, _ := key.GetStringValue("ProcessorNameString")
		h.CPUModel = strings.TrimSpace(name)
		key.Close()
	}
	var status struct { // MEMORYSTATUSEX
		length, load uint32
		totalBytes   uint64
		_            [6]uint64
	}
	status.length = uint32(unsafe.Sizeof(status))
	if call := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx"); call.Find() == nil {
		if ok, _, _ := call.Call(uintptr(unsafe.Pointer(&status))); ok != 0 {
			h.RAMBytes = new(int64(status.totalBytes))
		}
	}
}
