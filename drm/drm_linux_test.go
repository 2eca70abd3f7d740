package drm_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/drm"
	"github.com/benchrow/benchrow/internal/test/drmtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/residency"
)

const mib, gib = 1 << 20, 1 << 30

func makerOf(sample string) drm.Maker {
	if strings.HasPrefix(sample, "amd") {
		return drm.AMD
	}
	return drm.Intel
}

func show(values ...any) string {
	text, _ := json.Marshal(values)
	return string(text)
}

func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

func TestRealTreesAsTheyAre(t *testing.T) {
	// Integrated, total and used memory, temperature, limit, top clock; watts, joules, and the source's limit.
	for sample, want := range map[string]string{
		"amd/rx7900xtx":   `[false,null,null,53,290,2219,68,null,290]`,
		"amd/rx7600s":     `[false,null,null,53,95,1841,1,null,95]`,
		"amd/vega56":      `[false,8573157376,16613376,38,260,1590,8,null,260]`,
		"amd/r7-240":      `[false,2147483648,495321088,52,null,null,null,null,0]`,
		"amd/strixpoint":  `[true,16977874944,4461391872,38,null,2900,9.087,null,0]`,
		"amd/vangogh":     `[true,null,null,56,15,1600,3.218,null,29]`,
		"intel/a380-i915": `[false,null,null,55,55,null,null,25637.161804,55]`,
		"intel/a380-xe":   `[false,null,null,56,55,null,null,59540.97052,55]`,
		"intel/b580":      `[false,null,null,54,190,null,null,19014.248107,380]`,
		"intel/b580-6.16": `[false,null,null,46,null,null,null,29523.753173,380]`,
		"intel/tigerlake": `[true,null,null,null,null,null,null,null,0]`,
	} {
		if m := drmtest.New(t); m.WriteCard(sample, filepath.Join(m.Sys, "class/drm/card0/device")) {
			t.Run("the stand-in for "+sample, func(t *testing.T) { expectCard(t, m, sample, want) })
		}
		t.Run(sample, func(t *testing.T) {
			tree, m := testenv.Sample(t, "hardware/sysfs/"+sample), drmtest.New(t)
			testenv.Check(t, os.CopyFS(filepath.Join(m.Sys, "class/drm"), os.DirFS(tree)))
			_ = os.CopyFS(filepath.Join(m.Sys, "class/kfd/kfd"), os.DirFS(filepath.Join(tree, "kfd"))) // few have one
			if device := expectCard(t, m, sample, want); (device.KFD != "") != (sample == "amd/strixpoint" || sample == "amd/vangogh") {
				t.Errorf("ROCm's node is %q", device.KFD)
			}
		})
	}
}

func expectCard(t *testing.T, m *drmtest.Machine, sample, want string) drm.Device {
	driver := drm.Open(makerOf(sample), m.Roots)
	s := residency.Read(t.Context(), driver)
	if len(s.Cards) != 1 || !s.Simulated || !strings.HasSuffix(s.DriverVersion, " 6.18.0") {
		t.Fatalf("%s: %+v", sample, s)
	}
	c, meter := s.Cards[0], driver.Meter()
	device, _ := driver.Device(c.UUID)
	r, source := meter.Read(t.Context())[0], meter.Sources()[0]
	expect(t, sample, show(c.UnifiedMemory, c.MemoryTotalBytes, c.MemoryUsedBytes, c.TemperatureCelsius, c.PowerLimitWatts, c.MaxSMClockMHz,
		r.Watts, r.CounterJoules, source.LimitWatts), want)
	if unread := r.Watts == nil && r.CounterJoules == nil; unread != (r.Error != "") || unread != (device.Unmetered != "") {
		t.Errorf("%s: the reading is %+v, and the device %+v", sample, r, device)
	}
	if c.MemoryUsedBytes == nil && c.WhyUnreadable("memory_used_bytes") == "" || source.IncludesCPU != c.UnifiedMemory {
		t.Errorf("%s: %+v has the source %+v", sample, c, source)
	}
	if chip := strings.HasSuffix(source.Name, "chip alone"); chip != (strings.Contains(sample, "b580") || sample == "intel/a380-xe") {
		t.Errorf("%s: the source is %q", sample, source.Name)
	}
	if other := map[drm.Maker]drm.Maker{drm.AMD: drm.Intel, drm.Intel: drm.AMD}[makerOf(sample)]; !residency.Read(t.Context(), drm.Open(other, m.Roots)).NoGPU() {
		t.Errorf("%s is also %s's", sample, other)
	}
	return device
}

func TestBadReadingsAreNoReadings(t *testing.T) {
	m := drmtest.New(t)
	radeon, arc := m.Add("amd/vega56"), m.Add("intel/b580")
	driver := drm.Open(drm.AMD, m.Roots)
	for _, value := range []string{"", "N/A", "-5", "0", "12000", "65535000000"} {
		radeon.Sensor("power1_average", value)
		if r := driver.Meter().Read(t.Context())[0]; r.Watts != nil || r.Error == "" {
			t.Errorf("%q microwatts gave %s", value, show(r))
		}
	}
	radeon.Set("mem_info_vram_used", "")
	if c := residency.Read(t.Context(), driver).Cards[0]; c.MemoryUsedBytes != nil || c.MemoryFreeBytes != nil || c.WhyUnreadable("memory_used_bytes") == "" {
		t.Errorf("an empty file gave %s", show(c))
	}
	testenv.Check(t, os.RemoveAll(m.Proc))
	if c := residency.Read(t.Context(), driver).Cards[0]; c.WhyUnreadable(residency.FieldProcesses) == "" {
		t.Errorf("no procfs gave %s", show(c))
	}

	arc.Sensor("energy1_input", int64(20_000e6))
	meter := drm.Open(drm.Intel, m.Roots).Meter()
	expect(t, "the card's counter, ahead of the chip's", show(meter.Read(t.Context())[0].CounterJoules), "[20000]")
	arc.Sensor("energy2_input", int64(19_900e6))
	expect(t, "fallen behind", meter.Read(t.Context())[0].Error, "the GPU's counter has fallen behind that of its chip")
	arc.Sensor("energy1_input", 0)
	expect(t, "failed", show(meter.Read(t.Context())[0].CounterJoules), "[null]")
}

// holdings gives each process's pid, kind, and MiB on the card, on the host and evicted.
func holdings(t *testing.T, driver *drm.Driver) (text string) {
	s, err := driver.Usage(t.Context())
	testenv.Check(t, err)
	inMiB := func(bytes *int64) string {
		if bytes == nil {
			return "?"
		}
		return strconv.FormatInt(*bytes/mib, 10)
	}
	for _, p := range s.Cards[0].Processes {
		text += fmt.Sprintf("%d %s %s+%s-%d;", p.PID, p.Kind, inMiB(p.Bytes), inMiB(p.HostBytes), p.EvictedBytes/mib)
	}
	return text
}

func TestMemoryOfProcesses(t *testing.T) {
	const both = "drm-client-id:\t5\ndrm-total-vram:\t9 GiB\ndrm-resident-vram:\t4096 MiB\ndrm-memory-vram:\t4194304 KiB\ndrm-resident-gtt: \t2097152\ndrm-memory-gtt: \t2048 KiB"
	llm, old, xe := drmtest.FDInfo(t, "amdgpu-890m-llm-excerpt"), drmtest.FDInfo(t, "amdgpu-old-keys"), drmtest.FDInfo(t, "xe-kernel-doc")
	for _, c := range []struct {
		name, sample string
		set          func(*drmtest.Machine, *drmtest.Card)
		want         string
	}{
		{"GTT is an APU's home", "amd/strixpoint", func(_ *drmtest.Machine, c *drmtest.Card) { c.Open(7, 3, "a", llm); c.Open(7, 4, "a", llm) }, "7 graphics 24671+?-0;"},
		{"and a card's spill", "amd/vega56", func(_ *drmtest.Machine, c *drmtest.Card) { c.Open(7, 3, "a", llm) }, "7 graphics 5+24666-0;"},
		{"only looked at", "amd/vega56", func(_ *drmtest.Machine, c *drmtest.Card) { c.Open(7, 3, "a", old) }, ""},
		{"xe", "intel/b580", func(_ *drmtest.Machine, c *drmtest.Card) { c.Open(7, 3, "a", xe) }, "7 graphics 23+0-0;"},
		{"i915", "intel/a380-i915", func(_ *drmtest.Machine, c *drmtest.Card) {
			c.Open(7, 3, "a", "drm-resident-local0:\t900 MiB", "drm-resident-system0:\t30 MiB", "drm-engine-compute:\t9 ns", "drm-engine-video:\t99 ns")
		}, "7 compute 900+30-0;"},
		{"a shared client counts once", "amd/vega56", func(_ *drmtest.Machine, c *drmtest.Card) {
			c.Open(9, 3, "a", both)
			c.Open(9, 4, "a", both)
			c.Open(10, 3, "a", both)
			c.Open(9, 5, "a", "drm-client-id:\t6", "drm-resident-vram:\t1 GiB", "amd-evicted-vram:\t307200 KiB")
		}, "9 graphics 5120+2-300;"},
		{"an old kernel gives no size", "amd/vega56", func(_ *drmtest.Machine, c *drmtest.Card) { c.Open(7, 3, "a", "pos:\t0") }, "7 graphics ?+?-0;"},
		{"nor does an unknown unit", "amd/vega56", func(_ *drmtest.Machine, c *drmtest.Card) { c.Open(7, 3, "a", "drm-memory-vram:\t9 pages") }, "7 graphics ?+?-0;"},
		{"another user's ROCm", "amd/vega56", func(_ *drmtest.Machine, c *drmtest.Card) {
			c.Set("mem_info_vram_used", 5*gib)
			c.AskKFD(7, "a", 4*gib)
			c.AskKFD(8, "b", 6*gib)
		}, "7 compute 4096+0-0;8 compute ?+?-0;"},
		{"fdinfo comes before what was asked", "amd/vega56", func(_ *drmtest.Machine, c *drmtest.Card) {
			c.Set("mem_info_vram_used", 7*gib)
			c.AskKFD(7, "a", 6*gib)
			c.Open(7, 3, "a", "drm-resident-vram:\t1 GiB", "drm-resident-gtt:\t5 GiB")
		}, "7 compute 1024+5120-0;"},
		{"the host's pids in a container", "amd/vega56", func(m *drmtest.Machine, c *drmtest.Card) {
			c.AskKFD(7, "a", 4*gib)
			m.Write(filepath.Join(m.Proc, "self/ns/net"), "")
			testenv.Check(t, os.Symlink("pid:[4026532999]", filepath.Join(m.Proc, "self/ns/pid")))
		}, ""},
	} {
		m := drmtest.New(t)
		c.set(m, m.Add(c.sample))
		expect(t, c.name, holdings(t, drm.Open(makerOf(c.sample), m.Roots)), c.want)
	}
}

func TestActivity(t *testing.T) {
	m := drmtest.New(t)
	radeon, arc := m.Add("amd/rx7900xtx"), m.Add("intel/b580")
	amd, intel := drm.Open(drm.AMD, m.Roots), drm.Open(drm.Intel, m.Roots)
	at := func(step time.Duration) {
		const held = "drm-resident-vram:\t100 MiB"
		spent := fmt.Sprintf(":\t%d ns", step*time.Hour)
		radeon.Open(1, 3, "game", held, "drm-engine-gfx"+spent)
		radeon.Open(2, 3, "film", held, "drm-engine-dec"+spent, "drm-engine-gfx:\t5000000000 ns")
		radeon.Open(3, 3, "rocm", held)
		radeon.AskKFD(3, "rocm", 100*mib)
		arc.Open(4, 3, "vulkan", held, fmt.Sprint("drm-cycles-ccs:\t", int(500+300*step)), fmt.Sprint("drm-total-cycles-ccs:\t", int(9000+1000*step)))
	}
	busy := func(s residency.Snapshot) (text string) {
		for _, p := range s.Cards[0].Processes {
			text += p.Name + show(p.BusyPercent)
		}
		return text
	}
	at(0)
	for driver, want := range map[*drm.Driver]string{amd: "game[null]film[null]rocm[null]", intel: "vulkan[null]"} {
		s, _ := driver.Usage(t.Context())
		expect(t, "one reading", busy(s), want)
	}
	at(1)
	expect(t, "time", busy(residency.Read(t.Context(), amd)), "game[100]film[0]rocm[null]")
	expect(t, "cycles", busy(residency.Read(t.Context(), intel)), "vulkan[30]")
}

// BenchmarkUsage polls a desktop of 300 processes with 30 descriptors each.
func BenchmarkUsage(b *testing.B) {
	m := drmtest.New(b)
	card := m.Add("amd/rx7900xtx")
	for pid := 2; pid < 302; pid++ {
		fds := filepath.Join(m.Proc, strconv.Itoa(pid), "fd")
		testenv.Check(b, os.MkdirAll(fds, 0o755))
		for fd := range 30 {
			testenv.Check(b, os.Symlink(os.DevNull, filepath.Join(fds, strconv.Itoa(fd))))
		}
		if pid%20 == 0 {
			card.Open(pid, 30, "window", "drm-resident-vram:\t100 MiB")
		}
	}
	for driver := drm.Open(drm.AMD, m.Roots); b.Loop(); {
		_, _ = driver.Usage(b.Context())
	}
}
