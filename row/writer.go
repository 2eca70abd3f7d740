package row

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/files"
)

// The reasons why a folder cannot be written to.
var (
	ErrOccupied = errors.New("the folder is not empty")
	ErrLive     = errors.New("the row is still running")
)

// Writer writes one bundle. It locks the journal until it is closed or its
// process ends. It is not safe for concurrent use.
type Writer struct {
	dir     string
	file    *os.File
	log     *os.File
	journal Journal
	size    int64  // of the whole lines on disk
	pending []byte // lines that a full disk has not taken yet
	tally   tally
	sealed  bool
	aside   []string // the files that Amend keeps until it is done
}

// A View is a file that is rendered from the row when a bundle is sealed.
type View struct {
	// Name is the file's name in the bundle.
	Name string
	// Render writes the file.
	Render func(io.Writer, *Row, Journal) error
}

// Create starts a bundle in dir. The folder must be absent, empty, or hold
// only a refused row, which is replaced; otherwise the error wraps ErrOccupied.
// It must not lie within another bundle.
func Create(dir string) (*Writer, error) {
	stale, err := replaceable(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("cannot make the bundle's folder: %w", err)
	}
	flags := os.O_RDWR | os.O_CREATE | os.O_EXCL
	if len(stale) > 0 {
		flags = os.O_RDWR
	}
	w, err := lock(dir, flags)
	if errors.Is(err, fs.ErrExist) || errors.Is(err, ErrLive) {
		return nil, fmt.Errorf("%w: another row is being written to %s; choose another folder", ErrOccupied, dir)
	}
	if err != nil {
		return nil, err
	}
	if len(stale) > 0 {
		// Look again under the lock: another retry may have filled the folder meanwhile.
		if _, err = replaceable(dir); err == nil {
			for _, name := range stale {
				if name != JournalFile {
					err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
				}
			}
			err = errors.Join(err, w.file.Truncate(0))
		}
	}
	if err == nil {
		w.log, err = os.Create(filepath.Join(dir, LogFile))
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// CheckFree returns the error that Create would give for a dir that is
// occupied or cannot be written to. It leaves nothing behind.
func CheckFree(dir string) error {
	if _, err := replaceable(dir); err != nil {
		return err
	}
	nearest := filepath.Clean(dir)
	for _, err := os.Lstat(nearest); err != nil && nearest != filepath.Dir(nearest); _, err = os.Lstat(nearest) {
		nearest = filepath.Dir(nearest)
	}
	// Only a trial tells, whatever the permissions say. Its name is litter's, which is in no row's way.
	trial, err := os.CreateTemp(nearest, "._benchrow-")
	if err != nil {
		return fmt.Errorf("the row could not be written to %s: %s takes no new file: %w; choose another --out", dir, nearest, cmp.Or(errors.Unwrap(err), err))
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

// OutsideBundles refuses a folder that is a bundle or lies within one, where
// any new file would keep the bundle from verifying. The folder need not exist.
func OutsideBundles(dir string) error {
	has := func(name string) bool { _, err := os.Stat(filepath.Join(dir, name)); return err == nil }
	dir, err := filepath.Abs(dir)
	for below := ""; err == nil && dir != below; below, dir = dir, filepath.Dir(dir) {
		if real, err := filepath.EvalSymlinks(dir); err == nil {
			dir = real
		}
		if has(JournalFile) && (has(LogFile) || has(SumsFile)) {
			return fmt.Errorf("the output would lie within a bundle, which would no longer verify; choose an --out outside %s", dir)
		}
	}
	return err
}

// replaceable lists the files of a row in dir that measured nothing, and fails if dir holds anything else.
func replaceable(dir string) ([]string, error) {
	if err := OutsideBundles(filepath.Join(dir, "..")); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return isLitter(e.Name()) })
	switch {
	case errors.Is(err, fs.ErrNotExist) || (err == nil && len(entries) == 0):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("cannot use %s for the bundle: %w", dir, err)
	case !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == JournalFile || e.Name() == RowFile }):
		return nil, fmt.Errorf("%w: %s holds other files; choose a new or empty folder", ErrOccupied, dir)
	}
	names := each.Map(entries, fs.DirEntry.Name)
	switch {
	case neverBegan(dir, names):
	case !slices.Contains(names, SumsFile) && slices.Contains(names, JournalFile):
		return nil, fmt.Errorf("%w: %s already holds a row that is running or was killed; choose another folder, and close a killed row with `benchrow recover %s`", ErrOccupied, dir, dir)
	default:
		if r, _, err := Load(context.Background(), dir, VerifyOptions{}); err != nil || r.State != Refused {
			return nil, fmt.Errorf("%w: %s already holds a row, which is never overwritten; choose another folder", ErrOccupied, dir)
		}
	}
	return names, nil
}

// neverBegan reports whether the files are those of a row that was killed before its first whole line.
func neverBegan(dir string, names []string) bool {
	if slices.ContainsFunc(names, func(name string) bool { return name != JournalFile && name != LogFile }) {
		return false
	}
	path := filepath.Join(dir, JournalFile)
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	data, err := files.Read(path, 1<<20)
	return err == nil && !bytes.Contains(data, []byte("\n"))
}

func lock(dir string, flags int) (*Writer, error) {
	file, err := os.OpenFile(filepath.Join(dir, JournalFile), flags, 0o666)
	if err != nil {
		return nil, err
	}
	// Some network file systems have no locks; a row must still run there.
	if errors.Is(files.TryLock(file), files.ErrLocked) {
		file.Close()
		return nil, fmt.Errorf("%w: the command that runs it holds %s; wait for it, or stop it", ErrLive, file.Name())
	}
	return &Writer{dir: dir, file: file}, nil
}

// Reopen continues the bundle in dir, changing nothing until the first write.
// A torn last line of an unsealed journal is left out. The error wraps ErrLive
// if the row is still running. Verify a sealed bundle before writing to it.
func Reopen(dir string) (*Writer, error) {
	if info, err := os.Lstat(filepath.Join(dir, JournalFile)); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a bundle's folder: it has no plain file %s", dir, JournalFile)
	}
	w, err := lock(dir, os.O_RDWR)
	if err != nil {
		return nil, err
	}
	_, err = os.Lstat(filepath.Join(dir, SumsFile))
	w.sealed = err == nil
	w.journal, w.size, err = readJournal(w.file, nil)
	if err != nil && (w.sealed || !errors.Is(err, errTorn)) {
		w.Close()
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	w.tally = tally{journalBytes: int(w.size), events: len(w.journal)}
	return w, nil
}

// Journal returns the events so far.
func (w *Writer) Journal() Journal { return w.journal }

// Sealed reports whether the bundle has its checksums.
func (w *Writer) Sealed() bool { return w.sealed }

// Append adds events, which must have their times. They survive the death of
// the process as soon as it returns. If the disk refuses them they are kept,
// and written with the next call. If the journal could not hold them all, none
// is added, and the error wraps [ErrFull].
func (w *Writer) Append(events ...Event) error { return w.append(events, (*tally).readable) }

// AppendWork is Append for the work of a running row. It fails with [ErrFull] while
// there is still room to close the row and to seal a bundle that verifies.
func (w *Writer) AppendWork(events ...Event) error { return w.append(events, (*tally).sealable) }

func (w *Writer) append(events []Event, fits func(*tally) error) error {
	t, pending := w.tally, w.pending
	for i := range events {
		lines, err := encodeEvent(&events[i])
		if err != nil {
			return err
		}
		t.add(&events[i], lines)
		pending = append(pending, lines...)
	}
	if err := fits(&t); err != nil {
		return err
	}
	w.tally, w.pending, w.journal = t, pending, append(w.journal, events...)
	for i := 0; w.log != nil && i < len(events); i++ {
		_, _ = w.log.WriteString(logLines(&events[i])) // a convenience until Seal writes it whole
	}
	return w.flush()
}

func (w *Writer) flush() error {
	if err := w.unseal(); err != nil {
		return err
	}
	if _, err := w.file.WriteAt(w.pending, w.size); err != nil {
		return fmt.Errorf("cannot write the journal: %w", err)
	}
	w.size, w.pending = w.size+int64(len(w.pending)), w.pending[:0]
	return nil
}

// unseal drops the checksums and their signature before anything changes.
func (w *Writer) unseal() error {
	if !w.sealed {
		return nil
	}
	for _, name := range []string{SignatureFile, SumsFile} {
		if err := os.Remove(filepath.Join(w.dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	w.sealed = false
	return nil
}

// Sync makes the events so far survive a loss of power. It can take long, so
// it belongs between timed requests.
func (w *Writer) Sync() error { return w.file.Sync() }

// Attach adds a file, such as a log, to the bundle.
func (w *Writer) Attach(name string, data []byte) error {
	if name != filepath.Base(name) || !filepath.IsLocal(name) ||
		slices.Contains([]string{RowFile, JournalFile, LogFile, SumsFile, SignatureFile}, name) {
		return fmt.Errorf("%q cannot be the name of a file in a bundle", name)
	}
	if err := w.unseal(); err != nil {
		return err
	}
	return files.Write(filepath.Join(w.dir, name), data, 0o644)
}

// Seal derives the row from the journal as it is on disk, writes it with the
// log and the views, and writes the checksums last. A journal without an end
// is sealed as an aborted row.
func (w *Writer) Seal(ctx context.Context, views ...View) (*Row, error) {
	if err := errors.Join(w.flush(), w.file.Truncate(w.size), w.Sync()); err != nil {
		return nil, err
	}
	journal, err := ReadJournal(io.NewSectionReader(w.file, 0, w.size))
	if err != nil {
		return nil, err
	}
	r, err := Derive(journal)
	if err != nil {
		return nil, err
	}
	data, err := encode(r, " ")
	if err != nil {
		return nil, err
	}
	w.closeLog()
	if err := errors.Join(
		files.Write(filepath.Join(w.dir, RowFile), data, 0o644),
		files.Write(filepath.Join(w.dir, LogFile), logText(journal, r), 0o644),
	); err != nil {
		return nil, err
	}
	for _, view := range views {
		var buf bytes.Buffer
		if err := view.Render(&buf, r, journal); err != nil {
			return nil, fmt.Errorf("rendering %s: %w", view.Name, err)
		}
		if err := w.Attach(view.Name, buf.Bytes()); err != nil {
			return nil, err
		}
	}
	if err := w.writeSums(ctx); err != nil {
		return nil, err
	}
	w.sealed = true
	return r, nil
}

func (w *Writer) writeSums(ctx context.Context) error {
	entries, err := os.ReadDir(w.dir)
	if err != nil {
		return err
	}
	var listed []identity.File
	for _, e := range entries {
		path := filepath.Join(w.dir, e.Name())
		switch {
		case slices.ContainsFunc(w.aside, func(name string) bool { return e.Name() == asidePrefix+name }):
		case files.IsTemporary(e.Name()): // left by a writer that was killed
			if err := os.Remove(path); err != nil {
				return err
			}
		case e.Type().IsRegular() && !isLitter(e.Name()) && e.Name() != SignatureFile:
			listed = append(listed, identity.File{Path: path})
		}
	}
	pins, err := identity.PinFiles(ctx, listed, identity.Options{})
	if err != nil {
		return err
	}
	sums := make([]identity.Checksum, len(pins))
	for i, p := range pins {
		if !p.OK() {
			return errors.New(p.Problem())
		}
		sums[i] = identity.Checksum{Path: filepath.Base(p.Path), SHA256: p.SHA256}
	}
	var buf bytes.Buffer
	if err := identity.WriteSums(&buf, sums); err != nil {
		return err
	}
	return w.putSums(buf.Bytes())
}

func (w *Writer) closeLog() {
	w.log.Close() // a nil file may be closed too
	w.log = nil
}

// Close releases the bundle, sealed or not.
func (w *Writer) Close() error {
	w.closeLog()
	return w.file.Close()
}
