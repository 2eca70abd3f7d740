package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/sandbox"
)

// launched is an engine that the runner starts, behind fences where it can.
type launched struct {
	site    *site
	server  *Server
	command []string // the harness's own
	plan    *Plan

	env       map[string]string // all that the engine gets, but for its cache
	variables row.Variables
	libraries []string // the folders of the shell's library path that it gets
	cache     compileCache

	fenceAsked bool            // by the spec itself
	unfenced   string          // why there is no sandbox
	probed     []sandbox.Proof // by a trial sandbox
	box        *sandbox.Box
}

func (t *launched) locate(ctx context.Context, setup *Setup) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("cannot find a free loopback port: %w", err)
	}
	setup.Port, t.server.base = listener.Addr().(*net.TCPAddr).Port, &url.URL{Scheme: "http", Host: listener.Addr().String()}
	if err := listener.Close(); err != nil {
		return err
	}
	return t.site.choose(ctx)
}

// adopt settles whether there will be a sandbox, so that a missing one is listed with every other reason for a refusal.
func (t *launched) adopt(ctx context.Context, plan *Plan) error {
	spec, log := t.site.spec, t.site.log
	t.plan, t.fenceAsked = plan, spec.wantsFence()
	defer t.settleEnvironment() // once it is known whether there is a sandbox
	switch {
	case len(plan.Command) == 0:
		return errPlan
	case t.site.system != "linux" && t.fenceAsked:
		refuseFence(log, "network isolation is required, but it needs Linux, and this is "+t.site.system, "Run on Linux, or leave netns and ip_filter out of --require.")
		return nil
	case t.site.system != "linux":
		t.unfenced = "the sandbox needs Linux, and this is " + t.site.system
		return nil
	case spec.NoSandbox && t.fenceAsked:
		refuseFence(log, "network isolation is required, but the sandbox is turned off", "Leave out --no-sandbox, or netns and ip_filter from --require.")
		return nil
	case spec.NoSandbox:
		t.unfenced = "--no-sandbox was given"
		return nil
	}
	proofs, err := sandbox.Probe(ctx)
	switch refused, ok := errors.AsType[*sandbox.RefusedError](err); {
	case !ok:
		t.probed = proofs
	case spec.Demo && !t.fenceAsked:
		t.unfenced = "this is a demo, and " + refused.Detail
		return nil
	default:
		message, cure := t.noSandbox(refused)
		refuseFence(log, message, cure)
	}
	if !spec.requires(row.RequireNetNS) {
		spec.Require = append([]row.Requirement{row.RequireNetNS}, spec.Require...)
	}
	return nil
}

func (t *launched) noSandbox(refused *sandbox.RefusedError) (message, cure string) {
	cure = strings.TrimSuffix(refused.Cure, ".") + "."
	if !t.fenceAsked {
		cure += " Or run the row without a sandbox: " + plain.Command(append(t.site.log.secrets.hideAll(t.command), "--no-sandbox"))
	}
	if refused.Reason == sandbox.FenceNotHeld {
		return refused.Detail, cure
	}
	return "there is no sandbox: " + refused.Detail, cure
}

func (t *launched) describe(p *row.Plan) {
	hide := t.site.log.secrets.hideAll
	p.Command, p.Env, p.Options.Slots = hide(t.plan.Command), hide(pairs(t.env)), t.site.spec.Slots
	p.Variables = t.variables
	p.Variables.Env = hide(t.variables.Env)
}

func (t *launched) settleEnvironment() {
	env := bareEnvironment(t.site.system, t.site.folder.scratch())
	for _, layer := range []map[string]string{t.site.cardVariables(t.unfenced == ""), t.plan.Env, t.site.spec.Env} {
		maps.Copy(env, layer)
	}
	t.env, t.variables = env, inherit(env, os.Environ(), t.plan, t.site.spec, t.site.machine.Reserves)
	if _, set := env[libraryPath]; !set {
		t.libraries = t.site.machine.LibraryPath(t.site.devices)
	}
	if len(t.libraries) > 0 {
		env[libraryPath] = strings.Join(t.libraries, ":")
		t.variables.Env = append(t.variables.Env, libraryPath+"="+env[libraryPath])
	}
	secrets := &t.site.log.secrets
	secrets.set = secrets.set.WithFound(strings.Join(t.variables.Env, "\n"))
}

// bareEnvironment is what any program needs on an operating system.
func bareEnvironment(system, scratch string) map[string]string {
	env := map[string]string{
		"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"HOME": scratch, "TMPDIR": scratch, "LANG": "C.UTF-8", "TZ": "UTC",
	}
	switch system {
	case "darwin":
		env["PATH"], env["LANG"] = "/opt/homebrew/bin:"+env["PATH"], "en_US.UTF-8"
	case "windows":
		for _, name := range []string{"USERPROFILE", "TEMP", "TMP", "APPDATA", "LOCALAPPDATA"} {
			env[name] = scratch
		}
		// Libraries are found through PATH there.
		for _, name := range []string{"PATH", "PATHEXT", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PROGRAMFILES", "PROGRAMDATA", "USERNAME"} {
			if value, set := os.LookupEnv(name); set {
				env[name] = value
			}
		}
	}
	return env
}

func pairs(env map[string]string) []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// inspect records the trial's proofs only if there will be no sandbox, which makes its own.
func (t *launched) inspect(pins []identity.Pin) {
	t.openCache(pins)
	unheld := func(p sandbox.Proof) bool { return t.site.spec.requires(row.Requirement(p.Fence)) && !p.Holds() }
	if log := t.site.log; len(t.probed) > 0 && (log.writer == nil || slices.ContainsFunc(t.probed, unheld)) {
		log.note(row.Event{Fences: &row.Fences{When: row.AtStart, Proofs: t.probed}})
	}
}

func (t *launched) start(ctx context.Context) error {
	spec, log, folder := t.site.spec, t.site.log, t.site.folder
	// Most engines load as they start, so this is the last moment without the model.
	t.site.idle(ctx, row.IdleBeforeLoad)
	if err := context.Cause(ctx); err != nil {
		return err
	}
	log.progress("starting the engine", 0, 0)
	t.site.guard.setLoading(true)
	output, err := os.OpenFile(folder.log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return stopf(row.CodeWriteFailed, "%v", err)
	}
	defer output.Close()
	config := sandbox.Config{
		Argv: t.plan.Command, Env: append(pairs(t.env), t.cache.env...), Cache: t.cache.dir, Dir: cmp.Or(t.plan.Dir, folder.scratch()),
		Inputs: slices.Concat(t.plan.Inputs, spec.Inputs, t.libraries, []string{folder.inputs()}), Scratch: folder.scratch(),
		Stdout: output, Stderr: output, Unfenced: t.unfenced != "", Portable: t.site.system != "linux",
	}
	config.HiddenDevices = t.site.machine.HiddenNodes(ctx, t.site.devices, config.Env)
	for _, f := range t.plan.Files {
		config.Inputs = append(config.Inputs, f.Path)
	}
	if spec.Source != "" {
		config.Inputs = append(config.Inputs, spec.Source)
	}
	for _, fence := range []sandbox.Fence{sandbox.NetNS, sandbox.IPFilter} {
		if spec.requires(row.Requirement(fence)) {
			config.Require = append(config.Require, fence)
		}
	}

	box, err := sandbox.Start(ctx, config)
	if refused, ok := errors.AsType[*sandbox.RefusedError](err); ok {
		why := stopf(row.CodeFenceOpen, "")
		why.finding.Message, why.finding.Cure = t.noSandbox(refused)
		return why
	}
	if err != nil {
		return err
	}
	t.box, t.server.dial, t.server.log = box, box.Dial, folder.log()
	t.server.pids = func() []int {
		pids, _ := box.PIDs() // none once the engine has ended
		return pids
	}
	if t.unfenced == "" {
		log.note(row.Event{Fences: &row.Fences{When: row.AtStart, Proofs: box.Proofs()}})
	}
	log.note(row.Event{Launch: &row.Launch{SandboxCommand: box.Argv(), PID: box.PID(), Unfenced: t.unfenced}})
	t.site.guard.follow(t.server.pids, box.Done(), t.exit)
	return nil
}

func (t *launched) loaded(context.Context) error {
	t.readCache(row.AtReady)
	return nil
}

func (t *launched) exit() error {
	return stopf(row.CodeEngineFailed, "the engine ended by itself, with %s%s", t.box.Exit(), t.server.logTail())
}

func (t *launched) exited(ctx context.Context) error {
	ctx, cancel := t.site.log.clock.within(ctx, 300*time.Millisecond, context.DeadlineExceeded)
	defer cancel()
	select {
	case <-t.box.Done():
		return t.exit()
	case <-ctx.Done():
		return nil
	}
}

func (t *launched) stop(ctx context.Context, how ending, pids []int) {
	log := t.site.log
	t.readCache(row.AfterWorkload) // some drivers write theirs only as they end
	if how != broken {
		grace := hurry
		if how == measured {
			grace = 30 * time.Second
		}
		stopping, cancel := log.clock.within(ctx, min(grace, seconds(t.site.spec.Guard.SilenceSeconds)), context.DeadlineExceeded)
		t.box.Stop(stopping)
		cancel()
	}
	t.box.Kill()
	log.note(row.Event{Exit: new(t.box.Exit())})
	t.readCache(row.AtClose)
	if t.unfenced == "" {
		log.note(row.Event{Fences: &row.Fences{When: row.AtClose, Proofs: t.box.Prove(ctx)}})
	}
	if err := t.box.Close(); err != nil {
		log.finding(row.NewFinding(row.CodeEngineFailed, row.Warning, "/state", fmt.Sprint("the sandbox did not close cleanly: ", err)))
	}
	t.site.awaitRelease(ctx, pids)
}

func (t *launched) release() {
	if t.box != nil {
		t.box.Close()
	} else {
		_, _ = sandbox.Sweep() // a launch does that by itself; what stays is in no one's way
	}
}
