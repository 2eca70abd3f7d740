package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/benchrow/benchrow/internal/files"
)

// stat is what the file system says of a file. Device, inode, ctime and links are zero
// on systems that lack them.
type stat struct {
	device, inode    uint64
	size             int64
	mtimeNS, ctimeNS int64
	mode             fs.FileMode
	links            uint64
}

func statOf(info fs.FileInfo) stat {
	s := stat{size: info.Size(), mtimeNS: info.ModTime().UnixNano(), mode: info.Mode()}
	s.addSystem(info)
	return s
}

// key is empty without a ctime, the one part that a program cannot set back.
func (s stat) key() string {
	if s.inode == 0 || s.ctimeNS == 0 {
		return ""
	}
	return fmt.Sprintf("%d:%d:%d:%d:%d", s.device, s.inode, s.size, s.mtimeNS, s.ctimeNS)
}

// Upper bounds on the step of a file system's timestamps.
const (
	fineTick   = 30 * time.Millisecond   // the kernel's tick and exFAT's step are 10 ms
	coarseTick = 2100 * time.Millisecond // whole seconds; FAT counts in twos
)

// settledAt returns the time from which any write must give a new ctime. Until
// then a write can share the timestamp of the one before it.
func (s stat) settledAt() time.Time {
	if s.ctimeNS%int64(time.Second) == 0 {
		return time.Unix(0, s.ctimeNS).Add(coarseTick)
	}
	return time.Unix(0, s.ctimeNS).Add(fineTick)
}

// realPath returns the absolute path with symbolic links resolved.
func realPath(path string) (string, error) {
	// Links come first, because Abs would drop "link/.." without following it.
	path, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.IsAbs(path) {
		return path, err
	}
	wd, err := os.Getwd()
	if err == nil {
		wd, err = filepath.EvalSymlinks(wd)
	}
	if err != nil {
		return "", err
	}
	if os.IsPathSeparator(path[0]) || filepath.VolumeName(path) != "" {
		return filepath.Abs(path) // Windows: relative to a drive
	}
	return filepath.Join(wd, path), nil
}

// locate finds the regular file at path without opening it.
func locate(path string) (string, stat, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil && strings.HasSuffix(path, deletedMark):
		return "", stat{}, errors.New("it was deleted or replaced after the process loaded it; restart the process")
	case err != nil && strings.HasSuffix(path, foreignMark):
		return "", stat{}, errors.New("the process sees another file under this name, as in a container; run beside it")
	case err != nil:
		return "", stat{}, err
	}
	if err := regular(info); err != nil {
		return "", stat{}, err
	}
	resolved, err := realPath(path)
	return resolved, statOf(info), err
}

func regular(info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return errors.New("it is a folder, not a file")
	case !info.Mode().IsRegular():
		return errors.New("it is a pipe, socket or device, not a regular file")
	}
	return nil
}

// openRegular opens a regular file, and does not block on any other kind.
func openRegular(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil {
		err = regular(info)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func cause(err error) string { return files.Bare(err).Error() }
