package runner_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/residency/residencytest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

const gib = 1 << 30

func TestMain(m *testing.M) {
	fakeengine.Enter()
	os.Setenv("PATH", filepath.Join(testenv.Root(), "bin")+":"+os.Getenv("PATH"))
	os.Unsetenv("CUDA_VISIBLE_DEVICES")
	// Most of these tests wait, so more of them than there are cores can run at once.
	_ = flag.Set("test.parallel", "4")
	os.Exit(m.Run())
}

// rig is one row of the fake engine, run in this process: three short runs on a machine without cards.
type rig struct {
	*testing.T
	dir     string
	script  fakeengine.Script
	engine  runner.Engine // default: the script's
	spec    runner.Spec
	options runner.Options
	cards   *cards
	clock   clock

	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func newRig(t *testing.T) *rig {
	testenv.Tool(t, "bwrap")
	r := &rig{T: t, dir: t.TempDir()}
	r.script.Gates = t.TempDir()
	r.spec = runner.Spec{Model: fakeengine.Model(t, r.dir), Out: filepath.Join(r.dir, "row"), Depths: []int{128}, Repeats: 3, MaxTokens: 16}
	r.spec.Thresholds = fakeengine.Thresholds()
	r.options = runner.Options{Driver: residencytest.New(), Command: []string{"fake-row"}}
	r.options.OnFixtures("", r.dir)
	r.options.OnAlarms(r.clock.after)
	return r
}

// parallel is newRig for a test that runs beside others.
func parallel(t *testing.T) *rig {
	t.Parallel()
	return newRig(t)
}

// cards is a fake driver that counts the guard's polls.
type cards struct {
	*residencytest.Driver
	uuids      []string
	polls      atomic.Int64
	onSnapshot func()
	engines    sync.Map // from a pid to its model file
}

func (c *cards) Snapshot(ctx context.Context) (residency.Snapshot, error) {
	if c.onSnapshot != nil {
		c.onSnapshot()
	}
	return c.read(ctx)
}

// read frees the memory of the engines that have ended.
func (c *cards) read(ctx context.Context) (residency.Snapshot, error) {
	for pid, model := range c.engines.Range {
		if !alive(pid.(int), model.(string)) {
			c.Release(pid.(int))
		}
	}
	return c.Driver.Snapshot(ctx)
}

func (c *cards) Usage(ctx context.Context) (residency.Snapshot, error) {
	defer c.polls.Add(1)
	return c.read(ctx)
}

func newCards(t *testing.T, n int) *cards {
	c := &cards{}
	var list []residency.Card
	for i := range n {
		card := residencytest.Card(i, 24*gib)
		card.UUID = fakeengine.UUID(t)
		list, c.uuids = append(list, card), append(c.uuids, card.UUID)
	}
	c.Driver = residencytest.New(list...)
	return c
}

// on puts the row on a machine with cards, and 4 GiB of the engine on the first that is chosen.
func (r *rig) on(c *cards) {
	r.cards, r.options.Driver, r.script.GPUBytes = c, c, 4*gib
	r.engine = &loading{Engine: &fakeengine.Engine{}, r: r}
}

// loading is an arm whose server takes memory on a fake card.
type loading struct {
	*fakeengine.Engine
	r    *rig
	card int
}

func (l *loading) Plan(ctx context.Context, setup *runner.Setup) (*runner.Plan, error) {
	l.Script = l.r.script
	for i, uuid := range l.r.cards.uuids {
		if len(setup.Devices) > 0 && uuid == setup.Devices[0].UUID {
			l.card = i
		}
	}
	return l.Engine.Plan(ctx, setup)
}

func (l *loading) Ready(ctx context.Context, server *runner.Server) error {
	err := l.Engine.Ready(ctx, server)
	if pids := server.PIDs(); err == nil && len(pids) > 0 {
		l.r.cards.engines.Store(pids[0], l.r.spec.Model)
		l.r.cards.Hold(l.card, pids[0], l.Script.GPUBytes)
	}
	return err
}

func (r *rig) start() {
	engine := r.engine
	if engine == nil {
		engine = &fakeengine.Engine{Script: r.script}
	}
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(r.Context())
	r.done = make(chan struct{})
	done := r.done
	go func() {
		defer close(done)
		_, r.err = runner.Run(ctx, engine, r.spec, r.options)
	}()
	r.Cleanup(func() { <-done })
}

// wait returns the row's bundle, which must verify and must have left nothing behind.
func (r *rig) wait() *fakeengine.Sealed {
	r.Helper()
	fakeengine.Eventually(r, "the row is over", r.over)
	r.check(r.err)
	sealed := fakeengine.Verified(r, r.spec.Out)
	if _, err := os.Stat(sealed.Journal[0].Start.WorkDir); !os.IsNotExist(err) {
		r.Errorf("the work folder was left behind (%v)", err)
	}
	for _, e := range sealed.Journal {
		if e.Launch != nil && alive(e.Launch.PID, r.spec.Model) {
			r.Error("the engine was left running")
		}
	}
	return sealed
}

func (r *rig) over() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (r *rig) run() *fakeengine.Sealed {
	r.Helper()
	r.start()
	return r.wait()
}

func (r *rig) gate(p fakeengine.Point) *fakeengine.Gate {
	return fakeengine.NewGate(r, r.script.Gates, p)
}

// reach waits until the engine is at a gate.
func (r *rig) reach(g *fakeengine.Gate) {
	r.Helper()
	fakeengine.Eventually(r, "the engine is at its gate", func() bool { return g.Reached() || r.over() })
	if !g.Reached() {
		r.Fatalf("the row ended before the gate: %+v", r.wait().Findings)
	}
}

// startUntil starts the row and holds its engine at a point.
func (r *rig) startUntil(p fakeengine.Point) *fakeengine.Gate {
	r.Helper()
	g := r.gate(p)
	r.start()
	r.reach(g)
	return g
}

// polled waits until the guard has made one whole poll from now.
func (r *rig) polled() {
	r.Helper()
	n := r.cards.polls.Load()
	fakeengine.Eventually(r, "the guard has polled", func() bool { return r.cards.polls.Load() >= n+2 })
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// write replaces a file in the rig's folder at one stroke, and returns its path.
func (r *rig) write(name, text string) string {
	r.Helper()
	path := filepath.Join(r.dir, name)
	r.check(os.MkdirAll(filepath.Dir(path), 0o755))
	r.check(os.WriteFile(path+".new", []byte(text), 0o644))
	r.check(os.Rename(path+".new", path))
	return path
}

// source makes a git checkout with one file, main.c.
func (r *rig) source() string {
	r.Helper()
	dir := filepath.Dir(r.write("source/main.c", "int main;\n"))
	for _, args := range []string{"init -q", "add .", "-c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit -qm first"} {
		cmd := exec.Command(testenv.Tool(r, "git"), strings.Fields(args)...)
		cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
		if out, err := cmd.CombinedOutput(); err != nil {
			r.Fatalf("git %s: %v\n%s", args, err, out)
		}
	}
	return dir
}

func alive(pid int, model string) bool {
	cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.Contains(string(cmdline), model)
}

func value(t *testing.T, f row.Figure) float64 {
	t.Helper()
	v, ok := f.Get()
	if !ok {
		t.Fatalf("the figure is %s", f)
	}
	return v
}
