//go:build !linux && !darwin && !windows

package identity

import "io/fs"

func (*stat) addSystem(fs.FileInfo) {}

func (*Host) addSystem() {}
