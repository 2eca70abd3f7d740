package row

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/files"
)

// asidePrefix marks a file that Amend may have to put back. It is a temporary
// name, so that the recovery of a killed Amend removes the file.
const asidePrefix = files.Prefix + "old-"

// Amend appends events to a sealed bundle and seals it again, without its
// signature. If that fails, as on a full disk, the bundle is put back as it
// was; [Writer.Sealed] says whether it could be. If the process is killed, the
// bundle is left unsealed.
func (w *Writer) Amend(ctx context.Context, events []Event, views ...View) (r *Row, err error) {
	if !w.sealed {
		return nil, fmt.Errorf("%s is not sealed, so it cannot be amended", w.dir)
	}
	size, kept := w.size, len(w.journal)
	names := append([]string{SumsFile, SignatureFile, RowFile, LogFile}, each.Map(views, func(v View) string { return v.Name })...)
	var absent []string // such as the report of a bundle that was sealed without one
	defer func() { w.aside = nil }()
	for _, name := range names { // the checksums go first, which unseals the bundle
		if err = os.Rename(w.path(name), w.path(asidePrefix+name)); errors.Is(err, fs.ErrNotExist) {
			absent, err = append(absent, name), nil
		} else if err != nil {
			break
		} else {
			w.aside, w.sealed = append(w.aside, name), false
		}
	}
	if err == nil {
		err = w.Append(events...)
	}
	if err == nil {
		r, err = w.Seal(ctx, views...)
	}
	if err != nil && len(w.aside) > 0 {
		w.size, w.journal, w.pending = size, w.journal[:kept], nil
		err = errors.Join(err, w.putBack(absent))
	}
	return r, err
}

func (w *Writer) path(name string) string { return filepath.Join(w.dir, name) }

// putBack undoes an Amend. Cutting, removing and renaming need no free space.
func (w *Writer) putBack(absent []string) error {
	for _, name := range absent {
		_ = os.Remove(w.path(name)) // it may not have been written yet
	}
	err := w.file.Truncate(w.size)
	for _, name := range slices.Backward(w.aside) {
		if err == nil {
			err = os.Rename(w.path(asidePrefix+name), w.path(name))
		}
	}
	w.sealed = err == nil
	return err
}

// putSums writes the checksums. A sealed bundle must hold nothing that was set
// aside, and that may go only once the new checksums have their room on the disk.
func (w *Writer) putSums(data []byte) error {
	if len(w.aside) == 0 {
		return files.Write(w.path(SumsFile), data, 0o644)
	}
	staged := w.path(files.Prefix + SumsFile)
	if err := files.Write(staged, data, 0o644); err != nil {
		return err
	}
	var err error
	for _, name := range w.aside {
		err = errors.Join(err, os.Remove(w.path(asidePrefix+name)))
	}
	if w.aside = nil; err != nil {
		return err
	}
	return os.Rename(staged, w.path(SumsFile))
}
