package drm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/benchrow/benchrow/residency"
)

const (
	// floorBytes is what a program may hold on a card that it has only looked at.
	floorBytes = 16 << 20
	// leastSpan and mostSpan bound the time over which a client's activity is measured.
	leastSpan, mostSpan = 200 * time.Millisecond, 3 * time.Second
	// hostNamespace is the fixed name of the kernel's first pid namespace.
	hostNamespace = "pid:[4026531836]"
)

// scan is every client that could be seen at one moment.
type scan struct {
	at       time.Time
	clients  map[clientID]client
	rocm     map[int]bool // the processes that have ROCm's node open
	unlisted residency.Unlisted
	err      error
}

type clientID struct {
	card *card
	id   string
}

// observe gives a scan, and one from a little earlier. If there is none such, a patient caller waits for it.
func (d *Driver) observe(ctx context.Context, patient bool) (now, before scan) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for {
		now = d.scan()
		switch age := now.at.Sub(d.newer.at); {
		case age > mostSpan:
			d.older, d.newer = scan{}, now
		case age >= leastSpan:
			d.older, d.newer = d.newer, now
		}
		if !patient || len(now.clients) == 0 || !d.older.at.IsZero() {
			return now, d.older
		}
		select {
		case <-time.After(leastSpan - time.Since(d.newer.at)):
			patient = false
		case <-ctx.Done():
			return now, scan{}
		}
	}
}

// scan reads the descriptors of every process that lets it. A client that several hold goes to the lowest pid.
func (d *Driver) scan() scan {
	s := scan{at: time.Now(), clients: map[clientID]client{}, rocm: map[int]bool{}}
	processes := entries(d.roots.Proc, "")
	if !exists(d.roots.Proc, "self") && len(processes) == 0 {
		s.err = fmt.Errorf("%s lists no process", d.roots.Proc)
	}
	if namespace, err := os.Readlink(filepath.Join(d.roots.Proc, "self/ns/pid")); err == nil && namespace != hostNamespace {
		s.unlisted = residency.OutsideContainer
	}
	for _, dir := range processes {
		pid, _ := numberAfter("", filepath.Base(dir))
		fds, err := os.ReadDir(filepath.Join(dir, "fd"))
		if errors.Is(err, fs.ErrPermission) {
			s.unlisted = cmp.Or(s.unlisted, residency.OtherUsers)
		}
		for _, fd := range fds {
			node, _ := os.Readlink(filepath.Join(dir, "fd", fd.Name())) // it may have been closed since
			if strings.HasSuffix(node, "/kfd") {
				s.rocm[pid] = true
			}
			if !strings.Contains(node, "/dri/") {
				continue
			}
			info := fields(":", dir, "fdinfo", fd.Name())
			id := clientID{d.cardOf(info["drm-pdev"], filepath.Base(node)), cmp.Or(info["drm-client-id"], fmt.Sprint("of ", pid))}
			if id.card == nil || len(info) == 0 {
				continue
			}
			c := parseClient(pid, info)
			if twin, seen := s.clients[id]; !seen || pid < twin.pid || pid == twin.pid && c.local+c.mapped > twin.local+twin.mapped {
				s.clients[id] = c
			}
		}
	}
	return s
}

// cardOf falls back on the node's name, since older kernels give no address.
func (d *Driver) cardOf(address, node string) *card {
	for _, c := range d.cards {
		if address == c.address || address == "" && (node == filepath.Base(c.Render) || node == filepath.Base(c.Primary)) {
			return c
		}
	}
	return nil
}

// holder is the sum of a process's clients of one card.
type holder struct {
	local, mapped, evicted int64
	unsized                bool
	// rocm's work bypasses the kernel's scheduler, and so its clocks.
	rocm          bool
	compute, draw int64    // all the time that it has had on such engines
	busy          *float64 // its share of the time since the earlier scan
}

func (h *holder) add(c client) {
	h.local, h.mapped, h.evicted, h.unsized = h.local+c.local, h.mapped+c.mapped, h.evicted+c.evicted, h.unsized || !c.sized
	for name, e := range c.engines {
		if name == "compute" || name == "ccs" {
			h.compute += e.busy
		} else {
			h.draw += e.busy
		}
	}
}

// share is the part of a span in which the client's busiest engine worked for it.
func (c client) share(was client, span time.Duration) (most float64) {
	for name, e := range c.engines {
		whole := span.Nanoseconds()
		if e.total > 0 {
			whole = e.total - was.engines[name].total
		}
		if whole > 0 {
			most = max(most, float64(e.busy-was.engines[name].busy)/float64(whole))
		}
	}
	return most
}

func (d *Driver) processes(c *card, used *int64, now, before scan) (list []residency.Process) {
	holders := map[int]*holder{}
	of := func(pid int) *holder {
		holders[pid] = cmp.Or(holders[pid], &holder{})
		return holders[pid]
	}
	for id, client := range now.clients {
		if id.card != c {
			continue
		}
		h := of(client.pid)
		h.add(client)
		h.rocm = c.KFD != "" && now.rocm[client.pid]
		// amdgpu leaves out the engines that a client has never used.
		if timed := len(client.engines) > 0 || client.sized && c.module == "amdgpu"; timed && !before.at.IsZero() {
			h.busy = new(*cmp.Or(h.busy, new(0.0)) + client.share(before.clients[id], now.at.Sub(before.at)))
		}
	}
	for pid, asked := range d.askedOfKFD(c, now) {
		h := of(pid)
		h.rocm = true
		// What was asked for stands in only for what fdinfo does not show at all, and only if the card holds that much.
		if h.local+h.mapped+h.evicted < asked/2 {
			if h.unsized = used == nil || *used < asked; !h.unsized {
				h.local = asked
			}
		}
	}
	for _, pid := range slices.Sorted(maps.Keys(holders)) {
		if p, listed := holders[pid].process(c.Integrated); listed {
			p.PID, p.Name = pid, d.program(pid)
			list = append(list, p)
		}
	}
	return list
}

func (h *holder) process(integrated bool) (p residency.Process, listed bool) {
	p.Kind = residency.Graphics
	if h.rocm || h.compute > h.draw {
		p.Kind, p.Draws = residency.Compute, h.draw > 0
	}
	if h.busy != nil && !h.rocm {
		p.BusyPercent = new(int(math.Round(100 * min(*h.busy, 1))))
	}
	switch {
	case h.unsized:
		return p, true
	case integrated:
		p.Bytes = new(h.local + h.mapped)
	default:
		p.Bytes, p.HostBytes, p.EvictedBytes = &h.local, &h.mapped, h.evicted
	}
	return p, h.local+h.mapped+h.evicted >= floorBytes || p.BusyPercent != nil && *p.BusyPercent > 0
}

// askedOfKFD gives the memory that each ROCm process has asked for on a card. Unlike fdinfo it covers
// other users, but by the host's pids, which mean nothing in a container.
func (d *Driver) askedOfKFD(c *card, s scan) map[int]int64 {
	if c.kfdID == "" || s.unlisted == residency.OutsideContainer {
		return nil
	}
	asked := map[int]int64{}
	for _, dir := range entries(filepath.Join(d.roots.Sys, "class/kfd/kfd/proc"), "") {
		pid, _ := numberAfter("", filepath.Base(dir))
		if bytes, err := number(dir, "vram_"+c.kfdID); err == nil && bytes >= floorBytes && exists(d.roots.Proc, strconv.Itoa(pid)) {
			asked[pid] = bytes
		}
	}
	return asked
}

func (d *Driver) program(pid int) string {
	name, _ := text(d.roots.Proc, strconv.Itoa(pid), "comm") // a process that has ended has no name
	return name
}
