// Package rapl reads the processors' energy counters from Linux's powercap
// files, as an energy meter.
//
// Its sources never overlap, so they can be added: each package, and each
// package's memory. It leaves out core and uncore, which lie inside a package,
// the intel-rapl-mmio copies, and psys, which spans the platform.
//
// The counters are under /sys/class/powercap, and on current kernels only root can read
// them. The package is tested on a made-up tree of files, not on real hardware.
package rapl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/benchrow/benchrow/energy"
)

// DefaultRoot is where Linux lists the zones.
const DefaultRoot = "/sys/class/powercap"

// Every error from [Open] wraps one of these.
var (
	// ErrAbsent means that the machine shows no processor package.
	ErrAbsent = errors.New("no RAPL counters")
	// ErrUnreadable means that a counter exists but cannot be read. For lack of
	// permission, the error also wraps [fs.ErrPermission].
	ErrUnreadable = errors.New("RAPL counters cannot be read")
)

// longestFile is the most bytes in a zone's file, which holds one word.
const longestFile = 128

var (
	zoneFolder  = regexp.MustCompile(`^(intel-rapl:\d+)(:\d+)?$`)
	packageName = regexp.MustCompile(`^package-\d+(-die-\d+)?$`)
)

// Meter is an [energy.Meter] for the processors. It is safe for concurrent use.
type Meter struct {
	files   fs.FS
	sources []energy.Source
	folders []string
}

// Open finds the zones under root, or under [DefaultRoot] if root is empty.
func Open(root string) (*Meter, error) {
	if root == "" {
		root = DefaultRoot
	}
	m, err := open(os.DirFS(root))
	switch {
	case errors.Is(err, ErrAbsent):
		return nil, fmt.Errorf("%w under %s; a virtual machine has none, and elsewhere `modprobe intel_rapl_msr` may add them", err, root)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w; run as root, or grant read access to %s/intel-rapl:*/energy_uj", err, root)
	}
	return m, err
}

func open(files fs.FS) (*Meter, error) {
	entries, err := fs.ReadDir(files, ".")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	m := &Meter{files: files}
	for _, entry := range entries {
		if err := m.addZone(entry.Name()); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
		}
	}
	if len(m.sources) == 0 {
		return nil, ErrAbsent
	}
	return m, nil
}

// addZone adds a folder if it is a package, or a package's memory.
func (m *Meter) addZone(folder string) error {
	match := zoneFolder.FindStringSubmatch(folder)
	if match == nil {
		return nil
	}
	name, err := m.word(match[1], "name")
	if err != nil || !packageName.MatchString(name) {
		return err
	}
	memory := match[2] != ""
	if memory {
		if part, err := m.word(folder, "name"); err != nil || part != "dram" {
			return err
		}
		name += ":dram"
	}
	id := "rapl:" + name
	if slices.ContainsFunc(m.sources, func(s energy.Source) bool { return s.ID == id }) {
		return nil
	}
	// A processor that does not meter its memory may list the zone, at zero.
	if joules, err := m.joules(folder, "energy_uj"); err != nil || memory && joules == 0 {
		return err
	}
	wrap, err := m.joules(folder, "max_energy_range_uj")
	if err != nil {
		return err
	}
	m.folders = append(m.folders, folder)
	m.sources = append(m.sources, energy.Source{
		ID: id, Kind: energy.CPU, Name: name, WrapJoules: wrap, Refresh: time.Millisecond, Interval: m.Interval(),
	})
	return nil
}

// Sources implements [energy.Meter].
func (m *Meter) Sources() []energy.Source { return slices.Clone(m.sources) }

// Interval implements [energy.Meter].
func (m *Meter) Interval() time.Duration { return 100 * time.Millisecond }

// Read implements [energy.Meter]. The counters are raw: windows undo the wraps.
func (m *Meter) Read(context.Context) []energy.Reading {
	readings := make([]energy.Reading, len(m.sources))
	for i, source := range m.sources {
		readings[i].Source = source.ID
		if joules, err := m.joules(m.folders[i], "energy_uj"); err != nil {
			readings[i].Error = err.Error()
		} else {
			readings[i].CounterJoules = &joules
		}
	}
	return readings
}

func (m *Meter) joules(folder, file string) (float64, error) {
	text, err := m.word(folder, file)
	if err != nil {
		return 0, err
	}
	microjoules, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s/%s holds %q, not a count of microjoules", folder, file, text)
	}
	return float64(microjoules) / 1e6, nil
}

func (m *Meter) word(folder, file string) (string, error) {
	name := path.Join(folder, file)
	f, err := m.files.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, longestFile+1))
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		cause.Path = name
	}
	if len(text) > longestFile {
		return "", fmt.Errorf("%s is longer than %d bytes", name, longestFile)
	}
	return strings.TrimSpace(string(text)), err
}
