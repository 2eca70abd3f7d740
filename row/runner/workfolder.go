package runner

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/benchrow/benchrow/internal/safefile"
	"github.com/benchrow/benchrow/row"
)

const (
	workPrefix = "benchrow-work-"
	engineLog  = "engine.log"
	markFile   = "row-id"
	maxLogs    = 16
	maxLogKept = 32 << 20
)

// workFolder is a row's temporary folder. The engine's output goes there and
// not into the bundle, of which the engine must hold not even a descriptor.
type workFolder struct{ path string }

func newWorkFolder() (*workFolder, error) {
	// An imported model is copied here, and /tmp is often held in memory.
	path, err := "", error(fs.ErrNotExist)
	if os.Getenv("TMPDIR") == "" && runtime.GOOS == "linux" {
		path, err = os.MkdirTemp("/var/tmp", workPrefix)
	}
	if err != nil {
		path, err = os.MkdirTemp("", workPrefix)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make a scratch folder: %w; set TMPDIR to a folder that you can write to", err)
	}
	w := &workFolder{absolute(path)}
	if err := errors.Join(os.Mkdir(w.scratch(), 0o700), os.Mkdir(w.inputs(), 0o700)); err != nil {
		w.remove()
		return nil, err
	}
	return w, nil
}

// findWorkFolder returns the folder that a killed row left behind. A journal
// may be a stranger's, so the folder must itself say that it is that row's.
func findWorkFolder(start *row.Start) *workFolder {
	id, err := safefile.Read(filepath.Join(start.WorkDir, markFile), 1<<10)
	if err != nil || string(id) != start.ID || !strings.HasPrefix(filepath.Base(start.WorkDir), workPrefix) {
		return nil
	}
	return &workFolder{start.WorkDir}
}

func (w *workFolder) mark(id string) error {
	return os.WriteFile(filepath.Join(w.path, markFile), []byte(id), 0o600)
}

func (w *workFolder) scratch() string { return filepath.Join(w.path, "scratch") }
func (w *workFolder) inputs() string  { return filepath.Join(w.path, "inputs") }
func (w *workFolder) log() string     { return filepath.Join(w.path, engineLog) }
func (w *workFolder) remove()         { _ = os.RemoveAll(w.path) } // at worst, a temporary folder stays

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
		if f, err := safefile.OpenIn(root, name); err == nil {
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
