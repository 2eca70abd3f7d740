package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/row"
)

const (
	workPrefix = "benchrow-work-"
	engineLog  = "engine.log"
	lockFile   = "lock"
	markFile   = "mark.json"
	maxLogs    = 16
	maxLogKept = 32 << 20
)

// workFolder is a row's temporary folder. The engine's output goes there and
// not into the bundle, of which the engine must hold not even a descriptor.
// Whoever has a workFolder holds its lock, which ends with the process.
//
// It holds the engine's scratch folder, generated inputs and log, and is removed when the bundle is sealed. Each row, and each
// recovery, also removes those that the same user's dead rows left on this machine, and their cgroups under its own.
type workFolder struct {
	path string
	lock *os.File
}

// workMark is what a folder says of its row, for whoever finds it after a kill.
type workMark struct {
	ID      string        `json:"id"`
	Bundle  string        `json:"bundle"`
	Secrets []fingerprint `json:"secrets,omitempty"`
}

// workParents lists the places for a work folder, the best first. An imported
// model is copied there, and /tmp is often held in memory.
func workParents() []string {
	if os.Getenv("TMPDIR") == "" && runtime.GOOS == "linux" {
		return []string{"/var/tmp", os.TempDir()}
	}
	return []string{absolute(os.TempDir())}
}

func newWorkFolder() (w *workFolder, err error) {
	sweepWorkFolders()
	for _, parent := range workParents() {
		for range 3 { // another row's sweep may take a folder in the instant before it is locked
			if w, err = makeWorkFolder(parent); err == nil {
				return w, nil
			}
		}
	}
	return nil, fmt.Errorf("cannot make a scratch folder: %w; set TMPDIR to a folder that you can write to", err)
}

func makeWorkFolder(parent string) (*workFolder, error) {
	path, err := os.MkdirTemp(parent, workPrefix)
	if err != nil {
		return nil, err
	}
	w := &workFolder{path: path}
	if w.lock, err = os.OpenFile(filepath.Join(path, lockFile), os.O_RDWR|os.O_CREATE, 0o600); err == nil {
		if err = files.TryLock(w.lock); !errors.Is(err, files.ErrLocked) { // some file systems have no locks
			_, err = w.lock.WriteString(hostName())
			err = errors.Join(err, os.Mkdir(w.scratch(), 0o700), os.Mkdir(w.inputs(), 0o700))
		}
	}
	if err != nil {
		w.remove()
		return nil, err
	}
	return w, nil
}

func hostName() string {
	name, _ := os.Hostname() // without one, the lock alone decides
	return name
}

// claimWorkFolder locks a folder whose supervisor is known to be gone, or returns nil.
func claimWorkFolder(path string) *workFolder {
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() || !ownedByUs(info) || !strings.HasPrefix(filepath.Base(path), workPrefix) {
		return nil
	}
	lock, err := os.OpenFile(filepath.Join(path, lockFile), os.O_RDWR, 0)
	if err != nil {
		_ = os.Remove(path) // the lock is the first thing in and the last thing out
		return nil
	}
	// On a shared file system, a lock need not reach across machines.
	if files.TryLock(lock) == nil {
		if host, _ := io.ReadAll(io.NewSectionReader(lock, 0, 1<<10)); len(host) == 0 || string(host) == hostName() {
			return &workFolder{path, lock}
		}
	}
	lock.Close()
	return nil
}

// sweepWorkFolders removes what this user's dead supervisors left, but for
// the folders whose logs a bundle still awaits.
func sweepWorkFolders() {
	for _, parent := range workParents() {
		entries, _ := os.ReadDir(parent) // no folder, nothing to sweep
		for _, e := range entries {
			if !strings.HasPrefix(e.Name(), workPrefix) {
				continue
			}
			if w := claimWorkFolder(filepath.Join(parent, e.Name())); w != nil {
				w.leave()
			}
		}
	}
}

func awaitsRecovery(bundle string) bool {
	journal, err := os.Stat(filepath.Join(bundle, row.JournalFile))
	return bundle != "" && err == nil && journal.Size() > 0 && !isRegular(filepath.Join(bundle, row.SumsFile))
}

func (w *workFolder) mark(m workMark) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(w.path, markFile), data, 0o600)
}

// readMark returns the zero mark if the row was killed before it wrote one.
func (w *workFolder) readMark() workMark {
	var m workMark
	if data, err := files.Read(filepath.Join(w.path, markFile), 1<<20); err != nil || json.Unmarshal(data, &m) != nil {
		return workMark{}
	}
	return m
}

func (w *workFolder) scratch() string { return filepath.Join(w.path, "scratch") }
func (w *workFolder) inputs() string  { return filepath.Join(w.path, "inputs") }
func (w *workFolder) log() string     { return filepath.Join(w.path, engineLog) }

// remove reports nothing: at worst, a temporary folder stays.
func (w *workFolder) remove() {
	w.clear()
	_ = os.Remove(filepath.Join(w.path, markFile))
	w.lock.Close()
	_ = os.RemoveAll(w.path)
}

// clear removes all but the lock and the mark.
func (w *workFolder) clear() {
	entries, _ := os.ReadDir(w.path)
	for _, e := range entries {
		if path := filepath.Join(w.path, e.Name()); e.Name() != lockFile && e.Name() != markFile && os.RemoveAll(path) != nil {
			makeWritable(path)
			_ = os.RemoveAll(path)
		}
	}
}

// leave removes the folder, or only unlocks it if its bundle still awaits the logs.
func (w *workFolder) leave() {
	if awaitsRecovery(w.readMark().Bundle) {
		w.lock.Close()
	} else {
		w.remove()
	}
}

// makeWritable opens up the folders that an engine left read-only.
func makeWritable(root string) {
	_ = filepath.WalkDir(root, func(path string, e fs.DirEntry, _ error) error {
		if e != nil && e.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
}

// handOver moves the logs into a bundle, and removes the folder. If the bundle
// cannot take them, they stay for a later recovery.
func (w *workFolder) handOver(to *row.Writer, hide func(string) string) error {
	logs := w.logs()
	attach := func() (err error) {
		for _, log := range logs {
			err = errors.Join(err, to.Attach(log.name, []byte(hide(log.text))))
		}
		return err
	}
	err := attach()
	if err != nil {
		w.clear() // it may be what filled the disk
		err = attach()
	}
	if err == nil {
		w.remove()
		return nil
	}
	_ = os.Mkdir(w.scratch(), 0o700)
	for _, log := range logs {
		dir := w.scratch()
		if log.name == engineLog {
			dir = w.path
		}
		// A part of a log would only keep the disk full.
		if path := filepath.Join(dir, log.name); os.WriteFile(path, []byte(log.text), 0o600) != nil {
			_ = os.Remove(path)
		}
	}
	return err
}

type logFile struct {
	name string
	text string
}

// logs returns the engine's output, and the *.log files that it wrote.
func (w *workFolder) logs() []logFile {
	var logs []logFile
	read := func(dir, name string) {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return
		}
		defer root.Close()
		if f, err := files.OpenIn(root, name); err == nil {
			logs = append(logs, logFile{name, readEnds(f)})
			f.Close()
		}
	}
	read(w.path, engineLog)
	entries, _ := os.ReadDir(w.scratch()) // no folder, no logs
	for _, e := range entries {
		if name := e.Name(); validID.MatchString(name) && strings.HasSuffix(name, ".log") && name != engineLog && name != row.LogFile && len(logs) < maxLogs {
			read(w.scratch(), name)
		}
	}
	return logs
}

// readEnds returns a log, or both ends of one that is too long to keep.
func readEnds(f *os.File) string {
	part := func(from, n int64) string {
		data, _ := io.ReadAll(io.NewSectionReader(f, from, n)) // what was read still helps
		return string(data)
	}
	info, err := f.Stat()
	if err != nil || info.Size() <= maxLogKept {
		return part(0, maxLogKept)
	}
	const half = maxLogKept / 2
	return fmt.Sprintf("%s\n[benchrow left out %d bytes here]\n%s", part(0, half), info.Size()-maxLogKept, part(info.Size()-half, half))
}
