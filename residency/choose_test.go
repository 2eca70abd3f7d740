package residency_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/residency"
)

type selection = residency.Selection

func list(s ...string) []string { return s }

func TestChoose(t *testing.T) {
	for _, tc := range []struct {
		name string
		s    residency.Snapshot
		sel  selection
		want []string
	}{
		{"largest", machine(), selection{}, list(card1)},
		{"largest is busy", machine(hold(1, stranger, gib)), selection{}, list(card0)},
		{"spares the desktop", machine(desktop(0)), selection{Skip: list(card1)}, list(card2)},
		{"in the order given", machine(hold(1, stranger, gib)), selection{Cards: list("2", strings.ToLower(card0))}, list(card2, card0)},
		{"start of a UUID", machine(), selection{Cards: list(card2[:12])}, list(card2)},
		{"desktop is no obstacle", machine(desktop(0)), selection{Cards: list("0")}, list(card0)},
		{"nor one that computes", machine(put(0, residency.Process{PID: 3, Name: "/usr/bin/gnome-shell", Kind: residency.Compute})), selection{Cards: list("0")}, list(card0)},
		{"granted", machine(), selection{Visible: new("2")}, list(card2)},
		{"relative to the grant", machine(), selection{Cards: list("0", "1"), Visible: new("2," + card0)}, list(card2, card0)},
		{"grant ends at a bad entry", machine(), selection{Visible: new("0,-1,1")}, list(card0)},
		{"nothing granted", machine(), selection{Visible: new("")}, nil},
		{"where the server is", machine(hold(0, engine, gib), hold(2, engine, gib)), selection{Own: []int{engine}}, list(card0, card2)},
		{"server in a container", machine(fromHost(0, 20*gib)), selection{Cards: list("0"), Own: []int{engine}}, list(card0)},
		{"no GPU", noGPU, selection{}, nil},
		{"could not ask", notAsked, selection{}, nil},
	} {
		if got, err := residency.Choose(tc.s, tc.sel); err != nil || !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, %v; want %v", tc.name, got, err, tc.want)
		}
	}
}

func TestChooseRefuses(t *testing.T) {
	ollama := put(0, residency.Process{PID: 7, Name: "/usr/lib/ollama/llama-server", Kind: residency.Compute, Bytes: new(int64(5 * gib))})
	busy := errors.New("busy")
	for _, tc := range []struct {
		name string
		s    residency.Snapshot
		sel  selection
		kind error
		text string
	}{
		{"ollama", machine(ollama), selection{Cards: list("0")}, busy, "(pid 7) with 5.00 GiB; unload the model with `ollama stop"},
		{"all busy", machine(ollama, hold(1, 8, gib), hold(2, 9, gib)), selection{}, busy, "none of the 3 GPUs"},
		{"tenant outside", machine(fromHost(0, gib)), selection{Cards: list("0")}, busy, "pid 98765"},
		{"tenant unseen", machine(unlisted(0, 20*gib)), selection{Cards: list("0")}, busy, "cannot be seen"},
		{"locked", machine(), selection{Cards: list("0"), Skip: list(card0)}, residency.ErrLocked, "GPU 0"},
		{"busy or locked", machine(hold(1, 8, gib)), selection{Skip: list(card0, card2)}, residency.ErrLocked, ""},
		{"no such index", machine(), selection{Cards: list("3")}, residency.ErrNoSuchCard, card2},
		{"ambiguous", machine(), selection{Cards: list("GPU-fa4e")}, residency.ErrNoSuchCard, ""},
		{"empty name", machine(), selection{Cards: list("")}, residency.ErrNoSuchCard, ""},
		{"not granted", machine(), selection{Cards: list(card1), Visible: new("0")}, residency.ErrNoSuchCard, "CUDA_VISIBLE_DEVICES"},
		{"MIG", machine(), selection{Visible: new("MIG-1234")}, residency.ErrNoSuchCard, "whole GPU"},
		{"no GPU", noGPU, selection{Cards: list("0")}, residency.ErrNoSuchCard, "no driver"},
		{"twice", machine(), selection{Cards: list("0", card0)}, nil, "twice"},
	} {
		got, err := residency.Choose(tc.s, tc.sel)
		_, isBusy := errors.AsType[*residency.BusyError](err)
		right := tc.kind == nil || errors.Is(err, tc.kind) || isBusy && errors.Is(tc.kind, busy)
		if err == nil || got != nil || !right || !strings.Contains(err.Error(), tc.text) {
			t.Errorf("%s: got %v, %v", tc.name, got, err)
		}
	}
}

func TestForeign(t *testing.T) {
	own := []int{engine}
	got := residency.Foreign(machine(hold(0, engine, gib), hold(0, stranger, gib), desktop(0), hold(1, 9, gib)), list(card0), own)
	if len(got) != 2 || got[0].PID != stranger || !got[0].Competes() || !got[1].Display || got[1].Competes() {
		t.Errorf("on a host: %+v", got)
	}
	got = residency.Foreign(machine(fromHost(0, gib)), list(card0), own)
	if len(got) != 1 || !got[0].MaybeOwn || got[0].Competes() {
		t.Errorf("in a container, unmatched: %+v", got)
	}
	got = residency.Foreign(machine(fromHost(0, gib), hold(0, engine, gib)), list(card0), own)
	if len(got) != 1 || !got[0].Competes() {
		t.Errorf("in a container, matched: %+v", got)
	}
}

func TestAGrantCountsTheCardsThatOpen(t *testing.T) {
	s := machine()
	s.Cards[0].UUID = ""
	if got, err := residency.Choose(s, selection{Visible: new("0")}); err != nil || !slices.Equal(got, list(card1)) {
		t.Errorf("got %v, %v", got, err)
	}
}
