package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/textfile"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/sandbox"
)

// prepare does all that can fail through bad input, before anything is written.
func prepare(ctx context.Context, engine Engine, spec Spec, options Options) (_ *supervisor, err error) {
	if err := spec.Check(); err != nil {
		return nil, err
	}
	if options.Progress == nil {
		options.Progress = func(Progress) {}
	}
	if options.Command == nil {
		options.Command = os.Args
	}
	s := &supervisor{engine: engine, spec: spec.withDefaults(), options: options, pulse: startPulse(), phase: row.PhasePreflight, texts: map[identity.Digest]bool{}, numbered: map[row.Ask]int{}, tries: map[int]int{}}
	defer func() {
		if err != nil {
			s.release()
		}
	}()
	if spec.Out != "" {
		if err := row.CheckFree(spec.Out); err != nil {
			return nil, err
		}
	}
	if s.work, err = newWork(&s.spec); err != nil {
		return nil, err
	}
	if s.early, err = s.work.foresee(); err != nil {
		return nil, err
	}
	setup := &Setup{work: s.work}
	if err := s.locate(setup); err != nil {
		return nil, err
	}
	if s.machine, err = openMachine(ctx, &s.spec, options); err != nil {
		return nil, err
	}
	if spec.URL == "" {
		if err := s.choose(ctx); err != nil {
			return nil, err
		}
	} else if setup.PID != 0 {
		s.machine.useAll(ctx) // until the plan says whether that process is the engine
	}
	if s.folder, err = newWorkFolder(); err != nil {
		return nil, err
	}
	s.work.metered = s.wantsWindows(s.machine.cards)
	setup.Spec, setup.Cards = s.spec, s.machine.cards
	setup.Scratch, setup.Inputs = s.folder.scratch(), s.folder.inputs()

	s.progress("planning", 0, 0)
	planning, cancel := s.pulse.within(ctx, max(seconds(s.spec.Guard.ReadySeconds), time.Minute), context.DeadlineExceeded)
	defer cancel()
	if s.plan, err = engine.Plan(planning, setup); err != nil {
		if errors.Is(err, errUnreachable) {
			err = fmt.Errorf("%w; start the server, or check --url", err)
		}
		return nil, err
	}
	if err := s.adopt(ctx, setup); err != nil {
		return nil, err
	}
	s.probeFences(ctx)
	return s, nil
}

// locate settles where the server is, or will be.
func (s *supervisor) locate(setup *Setup) error {
	if s.spec.URL == "" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return fmt.Errorf("cannot find a free loopback port: %w", err)
		}
		setup.Port = listener.Addr().(*net.TCPAddr).Port
		s.server = &Server{pulse: s.pulse, base: &url.URL{Scheme: "http", Host: listener.Addr().String()}}
		return listener.Close()
	}
	base, err := url.Parse(s.spec.URL)
	if err != nil {
		return err
	}
	// People paste the address that an OpenAI client wants.
	base.Path = strings.TrimSuffix(strings.TrimSuffix(base.Path, "/"), "/v1")
	s.server = &Server{pulse: s.pulse, base: base, apiKey: s.spec.APIKey, dial: new(net.Dialer).DialContext}
	setup.Server, setup.PID = s.server, s.spec.PID
	if setup.PID != 0 {
		if _, err := identity.CommandLine(setup.PID); err != nil {
			return fmt.Errorf("--pid %d names no process that can be read here: %w", setup.PID, err)
		}
		return nil
	}
	addr, _ := netip.ParseAddr(base.Hostname()) // a name gives the zero address
	if port, err := strconv.Atoi(s.server.port()); err == nil && (addr.IsLoopback() || addr.IsUnspecified() || base.Hostname() == "localhost") {
		setup.PID, _ = identity.Listener(port) // without it the row says what it could not pin
	}
	return nil
}

// adopt checks the engine's plan, and settles what depended on it.
func (s *supervisor) adopt(ctx context.Context, setup *Setup) (err error) {
	plan, spec := s.plan, &s.spec
	switch {
	case !validID.MatchString(plan.Kind) || (spec.URL == "" && len(plan.Command) == 0):
		return errors.New("the engine's plan needs a kind, and a command unless there is a url")
	case spec.Kind != "" && spec.Kind != plan.Kind:
		return fmt.Errorf("the spec is for the %s arm, and this is the %s arm; use the other command, or change kind", spec.Kind, plan.Kind)
	}
	spec.Source = cmp.Or(spec.Source, plan.Source)
	if spec.Commit != "" && spec.Source == "" {
		return errors.New("a commit is given, but no source tree; add source")
	}
	spec.ID = cmp.Or(spec.ID, fmt.Sprintf("%s-%s-%s", plan.Kind, time.Now().UTC().Format("20060102-150405"), strings.ToLower(rand.Text()[:4])))
	spec.Out = cmp.Or(spec.Out, filepath.Join("rows", spec.ID))
	s.secrets = findSecrets(slices.Concat(s.options.Command, plan.Command, spec.EngineArgs, s.environment()), append([]string{spec.APIKey, plan.APIKey}, plan.Secrets...)...)
	s.server.apiKey, s.server.secrets = cmp.Or(spec.APIKey, plan.APIKey), s.secrets
	mark := workMark{ID: spec.ID, Bundle: absolute(spec.Out), Secrets: s.secrets.fingerprints()}
	if err := errors.Join(row.CheckFree(spec.Out), s.folder.mark(mark)); err != nil {
		return err
	}
	if s.files, err = s.filesToPin(); err != nil || spec.URL == "" {
		return err
	}

	// The cards count only for a server that is known to run on this machine.
	pid := setup.PID
	if pid == 0 || (!plan.Identified && spec.PID == 0) {
		s.machine.disown()
		return nil
	}
	s.server.pids = func() []int { return append(identity.Descendants(pid), pid) }
	return s.chooseForServer(ctx)
}

func (s *supervisor) filesToPin() ([]identity.File, error) {
	files := slices.Concat(s.plan.Files, s.work.files)
	if self := identity.Self().Path; self != "" {
		files = append(files, identity.File{Role: row.RoleHarness, Path: self})
	}
	for i := range files {
		files[i].Path = absolute(files[i].Path)
	}
	var inline []identity.Checksum
	for _, pin := range s.spec.Pins {
		digest, err := identity.ParseDigest(pin.SHA256)
		if err != nil {
			return nil, fmt.Errorf("the pin of %s: %w", pin.Path, err)
		}
		inline = append(inline, identity.Checksum{Path: absolute(pin.Path), SHA256: digest})
	}
	files = identity.Expect(files, inline, "")
	if s.spec.Sums == "" {
		return files, nil
	}
	text, guess, err := textfile.Read(s.spec.Sums, 32<<20)
	if err != nil {
		return nil, err
	}
	s.work.guessed(guess)
	sums, err := identity.ReadSums(strings.NewReader(text))
	if err == nil && len(sums) == 0 {
		err = errors.New("it lists no file")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.spec.Sums, err)
	}
	return identity.Expect(files, sums, filepath.Dir(absolute(s.spec.Sums))), nil
}

// probeFences settles whether there will be a sandbox, so that a missing one
// is listed with every other reason for a refusal.
func (s *supervisor) probeFences(ctx context.Context) {
	spec := &s.spec
	asked := spec.requires(row.RequireNetNS) || spec.requires(row.RequireIPFilter)
	s.fenceAsked = asked
	refuse := func(message, cure string) {
		s.early = append(s.early, row.Finding{Code: row.CodeFenceOpen, Severity: row.Error, Path: "/fences_held", Message: message, Cure: cure})
	}
	switch {
	case spec.URL != "" && asked:
		refuse("a fence is required, but a server that already runs is behind none", "Leave out --url, or the fence from --require.")
		return
	case spec.NoSandbox && asked:
		refuse("a fence is required, but the sandbox is turned off", "Leave out --no-sandbox, or the fence from --require.")
		return
	case spec.URL != "":
		return
	case spec.NoSandbox:
		s.unfenced = "--no-sandbox was given"
		return
	}
	proofs, err := sandbox.Probe(ctx)
	if refused, ok := errors.AsType[*sandbox.RefusedError](err); ok {
		if spec.Demo && !asked {
			s.unfenced = "this is a demo, and " + refused.Detail
			return
		}
		refuse(s.noSandbox(refused))
	} else {
		s.probed = proofs
	}
	if !spec.requires(row.RequireNetNS) {
		spec.Require = append([]row.Requirement{row.RequireNetNS}, spec.Require...)
	}
}

func (s *supervisor) noSandbox(refused *sandbox.RefusedError) (message, cure string) {
	cure = strings.TrimSuffix(refused.Cure, ".") + "."
	if refused.Reason != sandbox.Unsupported && !s.fenceAsked {
		cure += " Or run the row unfenced: " + plain.Command(append(s.secrets.hideAll(s.options.Command), "--no-sandbox"))
	}
	if refused.Reason == sandbox.FenceNotHeld {
		return refused.Detail, cure
	}
	return "there is no sandbox: " + refused.Detail, cure
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}
