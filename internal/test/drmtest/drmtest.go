// Package drmtest makes up machines with AMD and Intel GPUs, from the sysfs trees of real ones or, without the samples, from stand-ins.
package drmtest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/drm"
	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/testenv"
)

// Machine is a sysfs, a procfs and a /dev.
type Machine struct {
	drm.Roots
	t     testing.TB
	cards int
}

// Card is one of its GPUs.
type Card struct {
	UUID, Address string
	// Render is its node, and Dir and Hwmon are its folders in sysfs.
	Render, Dir, Hwmon string

	machine *Machine
	number  int
}

// New makes a machine without cards.
func New(t testing.TB) *Machine {
	root := t.TempDir()
	m := &Machine{Roots: drm.Roots{Sys: filepath.Join(root, "sys"), Proc: filepath.Join(root, "proc"), Dev: filepath.Join(root, "dev")}, t: t}
	m.Write(filepath.Join(m.Proc, "sys/kernel/osrelease"), "6.18.0")
	m.Write(filepath.Join(m.Proc, "1/comm"), "init")
	return m
}

// Write replaces a file at one stroke.
func (m *Machine) Write(path string, value any) {
	m.t.Helper()
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = os.WriteFile(path+".new", fmt.Appendln(nil, value), 0o644)
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err != nil {
		m.t.Error(err)
	}
}

// Add puts in the card of a sample, such as "amd/vega56". A card's lock holds for the whole
// machine, so each gets an address of its own, but for Intel's integrated one, which is known by its address.
func (m *Machine) Add(sample string) *Card {
	m.t.Helper()
	c := &Card{machine: m, number: m.cards, Dir: filepath.Join(m.Sys, "class/drm", fmt.Sprint("card", m.cards), "device")}
	m.cards++
	if from, found := testenv.FindSample("hardware/sysfs/" + sample); found {
		testenv.Check(m.t, os.CopyFS(c.Dir, os.DirFS(first(from, "card*/device"))))
	} else if !m.WriteCard(sample, c.Dir) {
		testenv.Missing(m.t, "the sample hardware/sysfs/"+sample+" is not there, and has no stand-in; BENCHROW_SAMPLES names the samples' folder")
	}
	uevent, err := os.ReadFile(filepath.Join(c.Dir, "uevent"))
	testenv.Check(m.t, err)
	domain, bus := 1+rand.N(0xfffe), 3+c.number
	if c.Address = fmt.Sprintf("%04x:%02x:00.0", domain, bus); strings.Contains(string(uevent), "0000:00:02.0") {
		c.Address = "0000:00:02.0"
	}
	c.UUID, c.Hwmon = "pci-"+c.Address, first(c.Dir, "hwmon/hwmon*")
	m.Write(filepath.Join(c.Dir, "uevent"), regexp.MustCompile(`PCI_SLOT_NAME=.*`).ReplaceAllString(string(uevent), "PCI_SLOT_NAME="+c.Address))
	m.t.Cleanup(func() {
		for _, dir := range []string{"/run/lock", "/tmp"} {
			_ = os.Remove(filepath.Join(dir, "benchrow-card-"+identity.Sum([]byte(c.UUID)).Short()+".lock"))
		}
	})

	// The samples lack the nodes, and most lack ROCm's topology.
	c.Render = filepath.Join(m.Dev, "dri", fmt.Sprint("renderD", 128+c.number))
	m.Write(c.Render, "")
	m.Write(filepath.Join(c.Dir, "drm", filepath.Base(c.Render), "dev"), "")
	m.Write(filepath.Join(m.Sys, "class/drm", fmt.Sprintf("card%d-DP-1", c.number), "device/uevent"), string(uevent))
	if strings.HasPrefix(sample, "amd/") {
		node := filepath.Join(m.Sys, "class/kfd/kfd/topology/nodes", strconv.Itoa(1+c.number))
		m.Write(filepath.Join(node, "gpu_id"), 1000+c.number)
		m.Write(filepath.Join(node, "properties"), fmt.Sprintf("location_id %d\ndomain %d\nunique_id %d", bus<<8, domain, 0xab00+c.number))
		m.Write(filepath.Join(m.Dev, "kfd"), "")
	}
	return c
}

func first(dir, pattern string) string {
	paths, _ := filepath.Glob(filepath.Join(dir, pattern))
	return append(paths, "")[0]
}

// Set writes one of the card's own files.
func (c *Card) Set(name string, value any) { c.machine.Write(filepath.Join(c.Dir, name), value) }

// Sensor writes one of its hwmon's files.
func (c *Card) Sensor(name string, value any) { c.machine.Write(filepath.Join(c.Hwmon, name), value) }

// Open gives a process a descriptor of the card, with the lines of its fdinfo, or changes those.
func (c *Card) Open(pid, fd int, program string, lines ...string) {
	dir := filepath.Join(c.machine.Proc, strconv.Itoa(pid))
	c.machine.Write(filepath.Join(dir, "comm"), program)
	c.machine.Write(filepath.Join(dir, "fdinfo", strconv.Itoa(fd)), regexp.MustCompile(`drm-pdev:.*`).ReplaceAllString(strings.Join(lines, "\n"), "drm-pdev:\t"+c.Address))
	_ = os.Mkdir(filepath.Join(dir, "fd"), 0o755) // both are there if it is a change
	_ = os.Symlink("/dev/dri/"+filepath.Base(c.Render), filepath.Join(dir, "fd", strconv.Itoa(fd)))
}

// AskKFD makes a process one of ROCm's, which has asked for so much of the card.
func (c *Card) AskKFD(pid int, program string, bytes int64) {
	c.machine.Write(filepath.Join(c.machine.Proc, strconv.Itoa(pid), "comm"), program)
	c.machine.Write(filepath.Join(c.machine.Sys, "class/kfd/kfd/proc", strconv.Itoa(pid), fmt.Sprint("vram_", 1000+c.number)), bytes)
}

// End removes a process.
func (m *Machine) End(pid int) { _ = os.RemoveAll(filepath.Join(m.Proc, strconv.Itoa(pid))) }

// FDInfo gives a sample of fdinfo.
func FDInfo(t testing.TB, name string) string {
	t.Helper()
	path, found := testenv.FindSample("hardware/fdinfo/" + name + ".txt")
	if !found {
		return writtenFDInfo[name]
	}
	data, err := os.ReadFile(path)
	testenv.Check(t, err)
	return string(data)
}
