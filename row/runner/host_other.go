//go:build !linux

package runner

import "github.com/benchrow/benchrow/row"

// Off Linux no engine is launched, so there is none to guard the host against.

func availableMemory() (int64, bool) { return 0, false }

func freeDisk(string) (int64, bool) { return 0, false }

type hostUse struct{}

func readHostUse([]int) hostUse { return hostUse{} }

func (hostUse) since(hostUse) *row.HostUse { return nil }
