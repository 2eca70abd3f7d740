// Package files reads files that strangers may have named: only regular ones,
// and without waiting for the writer of a FIFO. It writes a file whole or not
// at all, and takes locks that end with the process.
package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

const flags = os.O_RDONLY | syscall.O_NONBLOCK

// Open opens a regular file and returns its size.
func Open(path string) (*os.File, int64, error) {
	// The first look keeps devices from being opened. The second is the one that cannot race.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, 0, notRegular(path, info)
	}
	return checked(os.OpenFile(path, flags, 0))
}

// OpenIn opens a regular file that lies within root.
func OpenIn(root *os.Root, name string) (*os.File, error) {
	f, _, err := checked(root.OpenFile(name, flags, 0))
	return f, err
}

// Read returns a regular file of at most limit bytes.
func Read(path string, limit int64) ([]byte, error) {
	f, size, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if size > limit {
		return nil, fmt.Errorf("%s is beyond the limit of %d MiB", path, limit>>20)
	}
	data := make([]byte, size)
	_, err = io.ReadFull(f, data)
	return data, err
}

func checked(f *os.File, err error) (*os.File, int64, error) {
	if err != nil {
		return nil, 0, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = notRegular(f.Name(), info)
	}
	if err != nil {
		f.Close()
		return nil, 0, err
	}
	return f, info.Size(), nil
}

func notRegular(path string, info fs.FileInfo) error {
	kind := "a pipe, socket or device"
	if info.IsDir() {
		kind = "a folder"
	}
	return fmt.Errorf("%s is %s; give the path of a regular file", path, kind)
}

// IsRegular reports whether path leads to a regular file.
func IsRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// IsDir reports whether path leads to a folder.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// IsLink reports whether path is a symbolic link, even one that leads nowhere.
func IsLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// Bare strips the path from an error whose reader already has it.
func Bare(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// IsFolderOrZip tells what may be a bundle from a lone file, by its first bytes and not its name.
func IsFolderOrZip(name string) (bool, error) {
	info, err := os.Stat(name)
	if err != nil || info.IsDir() {
		return err == nil, err
	}
	file, _, err := Open(name)
	if err != nil {
		return false, err
	}
	defer file.Close()
	var magic [2]byte
	n, _ := io.ReadFull(file, magic[:])
	return string(magic[:n]) == "PK", nil
}
