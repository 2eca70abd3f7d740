//go:build !linux

package runner

import (
	"io/fs"

	"github.com/benchrow/benchrow/row"
)

// Off Linux the host's memory, disk and processors are not read, so the guard has no floors.

type host struct{}

// The temporary folder is the user's own here.
func ownedByUs(fs.FileInfo) bool { return true }

func (host) availableMemory() (int64, bool) { return 0, false }

func (host) ownCPU() (float64, bool) { return 0, false }

func freeDisk(string) (int64, bool) { return 0, false }

type hostUse struct{}

func (host) use([]int) hostUse { return hostUse{} }

func (hostUse) since(hostUse) *row.HostUse { return nil }
