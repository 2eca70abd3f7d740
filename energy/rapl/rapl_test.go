package rapl

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/energy"
)

const wrap = 262_143_328_850

// machine returns the zones of a two-socket machine.
func machine() fstest.MapFS {
	files := fstest.MapFS{"intel-rapl/enabled": {Data: []byte("1\n")}}
	for folder, name := range map[string]string{
		"intel-rapl:0": "package-0", "intel-rapl:0:0": "core", "intel-rapl:0:1": "uncore", "intel-rapl:0:2": "dram",
		"intel-rapl:1": "package-1", "intel-rapl:1:0": "dram", "intel-rapl:2": "psys", "intel-rapl-mmio:0": "package-0",
	} {
		files[folder+"/name"] = &fstest.MapFile{Data: []byte(name + "\n")}
		files[folder+"/energy_uj"] = &fstest.MapFile{Data: []byte("1500000\n")}
		files[folder+"/max_energy_range_uj"] = &fstest.MapFile{Data: fmt.Appendln(nil, int64(wrap))}
	}
	files["intel-rapl:1:0/energy_uj"].Data = []byte("0\n")
	return files
}

// tree writes the zones as sysfs has them: a folder of links.
func tree(t *testing.T, files fstest.MapFS) string {
	if runtime.GOOS == "windows" {
		t.Skip("zone names are not file names here")
	}
	devices, root := t.TempDir(), t.TempDir()
	if err := os.CopyFS(devices, files); err != nil {
		t.Fatal(err)
	}
	entries, _ := files.ReadDir(".")
	for _, e := range entries {
		if err := os.Symlink(filepath.Join(devices, e.Name()), filepath.Join(root, e.Name())); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestZonesAreCountedOnce(t *testing.T) {
	root := tree(t, machine())
	m, err := Open(root)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(filepath.Join(root, "intel-rapl:1", "energy_uj")); err != nil {
		t.Fatal(err)
	}
	want := []energy.Reading{
		{Source: "rapl:package-0", CounterJoules: new(1.5)},
		{Source: "rapl:package-0:dram", CounterJoules: new(1.5)},
		{Source: "rapl:package-1", Error: "open intel-rapl:1/energy_uj: no such file or directory"},
	}
	if diff := cmp.Diff(want, m.Read(t.Context())); diff != "" {
		t.Error(diff)
	}
}

func TestWindowAcrossAWrap(t *testing.T) {
	files := machine()
	m, err := open(files)
	if err != nil {
		t.Fatal(err)
	}
	var samples []energy.Sample
	for i := range int64(101) {
		files["intel-rapl:0/energy_uj"].Data = fmt.Appendln(nil, (wrap-333_000_000+i*8_000_000)%wrap)
		samples = append(samples, energy.Sample{At: time.Duration(i) * m.Interval(), Reading: m.Read(t.Context())[0]})
	}
	w := energy.NewTrace(m.Sources(), samples).Window(energy.Span{To: 10 * time.Second}, energy.DefaultRules(), "rapl:package-0")
	if w.Joules == nil || math.Abs(*w.Joules-800) > 1e-6 || math.Abs(*w.PeakWatts-80) > 1e-6 || w.Method != energy.Counter {
		t.Errorf("80 W for 10 s gave %+v", w)
	}
}

// rootOnly refuses the counters, as the kernel does to an ordinary user.
type rootOnly struct{ files fs.FS }

func (r rootOnly) Open(name string) (fs.File, error) {
	if strings.HasSuffix(name, "energy_uj") {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrPermission}
	}
	return r.files.Open(name)
}

func TestReasons(t *testing.T) {
	for _, root := range []string{t.TempDir(), filepath.Join(t.TempDir(), "none")} {
		if _, err := Open(root); !errors.Is(err, ErrAbsent) {
			t.Errorf("no zones gave %v", err)
		}
	}
	if _, err := open(rootOnly{machine()}); !errors.Is(err, ErrUnreadable) || !errors.Is(err, fs.ErrPermission) {
		t.Errorf("no permission gave %v", err)
	}
	for _, text := range []string{"", "-1", "many", strings.Repeat("0", 1<<20)} {
		files := machine()
		files["intel-rapl:1/energy_uj"].Data = []byte(text)
		if _, err := open(files); !errors.Is(err, ErrUnreadable) || !strings.Contains(err.Error(), "intel-rapl:1/energy_uj") {
			t.Errorf("a counter of %.10q gave %v", text, err)
		}
	}
}
