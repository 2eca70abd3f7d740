package nvml

import (
	"io/fs"

	"github.com/benchrow/benchrow/residency"
)

// unlisted says whom the driver hides from this process. The number is that of the kernel's first pid namespace.
func unlisted(root fs.FS) residency.Unlisted {
	if _, err := fs.Stat(root, "dev/dxg"); err == nil {
		return residency.OnWindows
	}
	if link, err := fs.ReadLink(root, "proc/self/ns/pid"); err == nil && link != "pid:[4026531836]" {
		return residency.OutsideContainer
	}
	return ""
}
