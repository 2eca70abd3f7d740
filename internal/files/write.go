package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Prefix opens the name of a temporary file.
const Prefix = ".partial-"

// IsTemporary reports whether a file of this name is one that Write leaves
// behind if its process is killed.
func IsTemporary(name string) bool { return strings.HasPrefix(name, Prefix) }

// Write replaces the file at path with data, with exactly the permissions perm.
// A reader, or a crash, sees the old content or the new and nothing between. On
// failure the old file stands and no temporary file is left. A symbolic link at
// path is replaced, not followed; a folder or a special file is an error.
func Write(path string, data []byte, perm fs.FileMode) error {
	return Stream(path, perm, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Stream is [Write] for content that fill writes piece by piece.
func Stream(path string, perm fs.FileMode, fill func(io.Writer) error) error {
	if err := write(path, perm, fill); err != nil {
		// The temporary file's name means nothing to the user.
		return fmt.Errorf("write %s: %w", path, Bare(err))
	}
	return nil
}

func write(path string, perm fs.FileMode, fill func(io.Writer) error) (err error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type()&^fs.ModeSymlink != 0 {
		return errors.New("it exists and is not a regular file")
	}
	dir := filepath.Dir(path)
	tmp, err := os.CreateTemp(dir, Prefix+"*")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			tmp.Close()
			os.Remove(tmp.Name())
		}
	}()
	if err := fill(tmp); err != nil {
		return err
	}
	_ = tmp.Chmod(perm) // FAT and some network file systems have no permissions to set.
	if err := tmp.Sync(); err != nil {
		return err
	}
	if err := tmp.Close(); err != nil {
		return err
	}
	if err := os.Rename(tmp.Name(), path); err != nil {
		return err
	}
	if folder, err := os.Open(dir); err == nil {
		_ = folder.Sync() // Makes the rename durable where folders can be synced.
		folder.Close()
	}
	return nil
}
