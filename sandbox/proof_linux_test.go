package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

func wantState(t *testing.T, p Proof, want State) {
	t.Helper()
	if p.State != want || p.Holds() != (want == Held) || (want != Held) != (p.Reason != "" && p.Cure != "") {
		t.Errorf("want %s, got %+v", want, p)
	}
}

func wantFailed(t *testing.T, p Proof, names ...string) {
	t.Helper()
	for _, name := range names {
		if !slices.ContainsFunc(p.Checks, func(c Check) bool { return c.Name == name && !c.Passed }) {
			t.Errorf("%s did not fail in %+v", name, p)
		}
	}
}

// refusal starts a payload that must never run.
func refusal(t *testing.T, cfg Config, want Refusal) RefusedError {
	t.Helper()
	cfg.Scratch = t.TempDir()
	cfg.Argv = shell("echo >ran")
	box, err := Start(t.Context(), cfg)
	if err == nil {
		box.Close()
	}
	refused, ok := errors.AsType[*RefusedError](err)
	if !ok || refused.Reason != want || refused.Cure == "" {
		t.Fatalf("got %#v, want %s", err, want)
	}
	if exists(filepath.Join(cfg.Scratch, "ran")) {
		t.Error("the payload ran")
	}
	return *refused
}

func TestProofs(t *testing.T) {
	box := open(t, Config{Argv: []string{"true"}, Require: []Fence{NetNS}})
	awaitExit(t, box)
	t.Setenv("PATH", filepath.Dir(box.Argv()[0]))
	filter := box.Proofs()[1]
	if inner(box).notAttached == nil && filter.Origin != Attached || filter.State == Unprobed {
		t.Errorf("got %+v", filter)
	}
	for _, proofs := range [][]Proof{box.Proofs(), box.Prove(t.Context()), must(Probe(t.Context()))} {
		wantState(t, proofs[0], Held)
		wantState(t, proofs[1], filter.State)
	}
	check(t, box.Close())
	for _, p := range box.Prove(t.Context()) {
		wantState(t, p, Unprobed)
	}
}

func TestUnfencedProvesNothing(t *testing.T) {
	box := open(t, Config{Argv: []string{"true"}, Unfenced: true, Bubblewrap: "/no/such/bwrap"})
	if box.Proofs() != nil || box.Prove(t.Context()) != nil || box.Argv() != nil {
		t.Errorf("got %v, %v", box.Proofs(), box.Argv())
	}
	refusal(t, Config{Unfenced: true, Require: []Fence{NetNS}}, FenceNotHeld)
}

func TestMissingBubblewrap(t *testing.T) {
	refusal(t, Config{Bubblewrap: "/no/such/bwrap"}, BubblewrapMissing)
	t.Setenv("PATH", t.TempDir())
	proofs, err := Probe(t.Context())
	if err == nil || len(proofs) != 2 {
		t.Fatalf("got %v, %v", proofs, err)
	}
	wantState(t, proofs[0], Unprobed)
}

func TestBlockedBubblewrap(t *testing.T) {
	fake := write(t, filepath.Join(t.TempDir(), "bwrap"),
		"#!/bin/sh\nprintf 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted\\033[0m\\n' >&2\nexit 1\n")
	refused := refusal(t, Config{Bubblewrap: fake}, BubblewrapBlocked)
	if !strings.Contains(refused.Detail, "RTM_NEWADDR") || strings.Contains(refused.Detail, "\x1b") {
		t.Errorf("detail: %q", refused.Detail)
	}
	if !strings.Contains(refused.Cure, "AppArmor") || !strings.Contains(refused.Cure, fake) {
		t.Errorf("cure: %q", refused.Cure)
	}
}

func TestSharedNetworkIsOpen(t *testing.T) {
	leaky := write(t, filepath.Join(t.TempDir(), "bwrap"), "#!/bin/sh\nshift\nexec '"+bwrap(t)+"' \"$@\"\n")
	p := refusal(t, Config{Bubblewrap: leaky, Require: []Fence{NetNS}}, FenceNotHeld).Proofs[0]
	wantState(t, p, Open)
	wantFailed(t, p, checkNamespace, checkCanary)
}

func TestAWayOutIsOpen(t *testing.T) {
	s := inner(open(t, Config{Argv: []string{"true"}}))
	routes := countRoutes("Iface\tDestination\nveth0\t00000000\n", "00 80       lo\n00 40    veth0\n")
	if routes != 2 {
		t.Errorf("counted %d routes", routes)
	}
	p := s.proveNetNS(t.Context(), view{Namespace: "net:[1]", Interfaces: []string{"veth0"}, Routes: routes})
	wantState(t, p, Open)
	wantFailed(t, p, checkInterfaces, checkRoutes)
}

func TestAFailedControlProvesNothing(t *testing.T) {
	wantState(t, judge(NetNS, []Check{{Name: checkCanary}, {Name: controlLoopback}}), Unprobed)
	s := inner(open(t, Config{Argv: []string{"true"}}))
	p := s.judgeFilter(s.probeFilter(t.Context()), view{Cgroup: "/elsewhere"})
	wantState(t, p, Unprobed)
	wantFailed(t, p, controlCgroup)
}

func TestFilterProbeStaysOffTheHostNetwork(t *testing.T) {
	// The probe is in a namespace of its own, and is told that this is the host's.
	p := must(spawn(wrappedProbe(bwrap(t)), syscall.SysProcAttr{}, nil))
	defer func() { check(t, p.stop(patience)) }()
	rep, _, err := call(t.Context(), p.control, request{Op: opInspect})
	check(t, err)
	_, _, err = call(t.Context(), p.control, request{Op: opProbeFilter, Namespace: rep.View.Namespace})
	if err == nil || !strings.Contains(err.Error(), "sent nothing") {
		t.Errorf("got %v", err)
	}
}

func TestFilterProbeThroughBubblewrap(t *testing.T) {
	box := open(t, Config{Argv: []string{"true"}})
	s := inner(box)
	probe := s.runFilterProbe(t.Context(), wrappedProbe(bwrap(t)), syscall.SysProcAttr{})
	wantState(t, s.judgeFilter(probe, probe.View), box.Proofs()[1].State)
}

// needNoFilter skips a test that runs in a unit with a filter.
func needNoFilter(t *testing.T) {
	t.Helper()
	probe := new(sandbox).runFilterProbe(t.Context(), wrappedProbe(bwrap(t)), syscall.SysProcAttr{})
	if judge(IPFilter, probe.Checks).State == Held && probe.err == nil {
		t.Skip("the tests themselves run behind an IP filter")
	}
}

func TestAbsentFilterIsOpen(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("needs an ordinary user")
	}
	needNoFilter(t)
	refused := refusal(t, Config{Bubblewrap: bwrap(t), Require: []Fence{IPFilter}}, FenceNotHeld)
	wantState(t, refused.Proofs[1], Open)
	wantFailed(t, refused.Proofs[1], checkUDP4, checkTCP4)
	if !strings.Contains(refused.Cure, "user units") {
		t.Errorf("cure: %s", refused.Cure)
	}
}

func TestDetachedFilterIsOpenAtTheClose(t *testing.T) {
	needNoFilter(t)
	box := open(t, Config{Argv: []string{"true"}})
	s := inner(box)
	if s.notAttached != nil {
		t.Skipf("needs to attach a filter: %v", s.notAttached)
	}
	wantState(t, box.Proofs()[1], Held)
	target := int(s.group.dir.Fd())
	detach := func(attach ebpf.AttachType) Proof {
		attached := must(link.QueryPrograms(link.QueryOptions{Target: target, Attach: attach}))
		program := must(ebpf.NewProgramFromID(attached.Programs[0].ID))
		defer program.Close()
		check(t, link.RawDetachProgram(link.RawDetachProgramOptions{Target: target, Program: program, Attach: attach}))
		return box.Prove(t.Context())[1]
	}
	half := detach(ebpf.AttachCGroupInetEgress)
	wantState(t, half, Open)
	if !slices.ContainsFunc(half.Checks, func(c Check) bool { return c.Name == checkTCP4 && c.Passed }) {
		t.Errorf("the ingress program alone let a connection in: %+v", half)
	}
	none := detach(ebpf.AttachCGroupInetIngress)
	wantFailed(t, none, checkUDP4, checkTCP4)
	if exists("/proc/net/ipv6_route") {
		wantFailed(t, none, checkUDP6)
	}
}

func TestFilterPassesIPv6Loopback(t *testing.T) {
	if !exists("/proc/net/ipv6_route") {
		t.Skip("needs IPv6")
	}
	box, addr := openReady(t, Config{Argv: role("echo", "[::1]:0")})
	conn, err := box.Dial(t.Context(), "tcp", addr)
	check(t, err)
	conn.Close()
}

func TestInheritedFilter(t *testing.T) {
	for _, delegated := range []bool{false, true} {
		t.Run("delegated="+strconv.FormatBool(delegated), func(t *testing.T) {
			unit := testCgroup(t)
			if err := attachFilter(unit); err != nil {
				t.Skipf("needs to attach a filter: %v", err)
			}
			cmd := selfAs(t, nobody, roleArg, "supervise", bwrap(t))
			if delegated {
				check(t, os.Chown(unit.path, nobody, nobody))
				check(t, os.Chown(filepath.Join(unit.path, "cgroup.procs"), nobody, nobody))
			}
			rep := startSupervisor(t, cmd, unit)
			wantState(t, rep.Proofs[1], Held)
			if rep.Proofs[1].Origin != Inherited || (rep.Cgroup != "") != delegated {
				t.Errorf("got %+v", rep)
			}
		})
	}
}

// The kernel finishes setting up the probe's addresses in the background, and is
// slowest at it while other namespaces come and go.
func TestFilterProbeIsSteady(t *testing.T) {
	var boxes sync.WaitGroup
	for range 4 {
		box := open(t, Config{Argv: []string{"true"}})
		boxes.Go(func() {
			for range 5 {
				wantState(t, box.Prove(t.Context())[1], box.Proofs()[1].State)
			}
		})
	}
	boxes.Wait()
}
