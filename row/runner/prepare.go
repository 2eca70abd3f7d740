package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
)

var errPlan = errors.New("the engine's plan needs a kind, and a command unless there is a url")

// prepare does all that can fail through bad input, before anything is written.
func prepare(ctx context.Context, engine Engine, given Spec, options Options) (_ *supervisor, err error) {
	unused := given.unusedByPrompts()
	if given, err = given.withSuite(); err != nil {
		return nil, err
	}
	if arm, ok := engine.(Defaulter); ok {
		m := machine.Open(options.instruments(&given))
		given, err = arm.Defaults(ctx, given, m.Devices(ctx))
		if m.Close(); err != nil {
			return nil, err
		}
	}
	if arm, ok := engine.(VendorBound); ok {
		options.Machine.Only = arm.Vendor()
	}
	if err := given.check(options.Machine); err != nil {
		return nil, err
	}
	s := newSupervisor(engine, new(given.withDefaults()), options)
	defer func() {
		if err != nil {
			s.release()
		}
	}()
	if given.Out != "" {
		if err := row.CheckFree(given.Out); err != nil {
			return nil, err
		}
	}
	work, err := newWork(ctx, s.spec, options.Workloads)
	if err != nil {
		return nil, err
	}
	s.log.finding(append(unused, work.findings...)...)
	setup := &Setup{work: work}
	if err := s.site.open(ctx, engine, options); err != nil {
		return nil, err
	}
	if err := s.target.locate(ctx, setup); err != nil {
		return nil, err
	}
	if s.site.wantsWindows() {
		work.meter()
	}
	s.schedule.work = work
	setup.Devices, setup.Cards, setup.CardsUnread = s.site.devices, s.site.cards, s.site.machine.HasUnlisted()
	setup.Spec, setup.Scratch, setup.Inputs = *s.spec, s.site.folder.scratch(), s.site.folder.inputs()

	s.log.progress("planning", 0, 0)
	planning, cancel := s.log.clock.within(ctx, max(seconds(s.spec.Guard.ReadySeconds), time.Minute), context.DeadlineExceeded)
	defer cancel()
	if s.arm.plan, err = engine.Plan(planning, setup); errors.Is(err, errUnreachable) {
		err = fmt.Errorf("%w; %s", err, unreachedCure(err))
	}
	if err == nil {
		err = s.adopt(ctx, setup)
	}
	return s, err
}

func unreachedCure(err error) string {
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "give --url the host name that the server's certificate has"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the server's certificate is not trusted: if it is your own and has not expired, set SSL_CERT_FILE to its PEM file (on macOS and Windows, add it to the system's store)"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "the server does not speak TLS: begin --url with http://"
	}
	return "start the server, or check --url"
}

func newSupervisor(engine Engine, spec *Spec, options Options) *supervisor {
	log := &rowLog{clock: startPulse(options.after), tell: options.Progress, phase: row.PhasePreflight}
	if log.tell == nil {
		log.tell = func(Progress) {}
	}
	s := &supervisor{spec: spec, command: options.Command, log: log, pins: &pinner{spec: spec, log: log}}
	if s.command == nil {
		s.command = os.Args
	}
	s.command, s.meterSecrets = hideMeters(s.command, spec.Meter)
	server := &Server{pulse: log.clock}
	s.site = &site{spec: spec, log: log, host: options.host, server: server}
	s.target = newTarget(s.site, server, s.command)
	s.arm = &arm{engine: engine, server: server, limits: &spec.Guard, log: log, target: s.target}
	s.schedule = &schedule{arm: s.arm, site: s.site, log: log, texts: map[identity.Digest]bool{}, numbered: map[row.Ask]int{}, tries: map[int]int{}}
	return s
}

// adopt checks the engine's plan, and settles what depended on it.
func (s *supervisor) adopt(ctx context.Context, setup *Setup) (err error) {
	plan, spec, server := s.arm.plan, s.spec, s.arm.server
	s.log.secrets = findSecrets(slices.Concat(s.command, plan.Command, spec.EngineArgs, pairs(plan.Env), pairs(spec.Env), pairs(spec.Tag)),
		slices.Concat([]string{spec.APIKey, plan.APIKey}, plan.Secrets, s.meterSecrets)...)
	if err := spec.resolve(plan, &setup.Spec); err != nil {
		return err
	}
	if s.arm.counter, err = newCounter(plan, setup.Spec.Tokenizer); err != nil {
		return err
	}
	if l := s.schedule.work.leading; l != nil {
		if err := l.adopt(plan); err != nil {
			return err
		}
	}
	server.apiKey, server.secrets = spec.APIKey, s.log.secrets
	mark := workMark{ID: spec.ID, Bundle: absolute(spec.Out), Secrets: s.log.secrets.fingerprints()}
	if err := errors.Join(row.CheckFree(spec.Out), s.site.folder.mark(mark)); err != nil {
		return err
	}
	s.pins.executable = plan.Executable
	if s.pins.files, err = s.pins.expected(slices.Concat(plan.Files, s.schedule.work.files)); err != nil {
		return err
	}
	return s.target.adopt(ctx, plan)
}

// resolve completes a spec with what the arm settled: in its plan, and in its copy of the spec.
func (s *Spec) resolve(plan *Plan, arms *Spec) error {
	s.ContextTokens, s.Threads, s.Slots = plan.ContextTokens, arms.Threads, arms.Slots
	s.Source, s.APIKey = cmp.Or(s.Source, plan.Source), cmp.Or(s.APIKey, plan.APIKey)
	s.ID = cmp.Or(s.ID, fmt.Sprintf("%s-%s-%s", plan.Kind, time.Now().UTC().Format("20060102-150405"), strings.ToLower(rand.Text()[:4])))
	s.Out = cmp.Or(s.Out, filepath.Join("rows", s.ID))
	switch {
	case !validID.MatchString(plan.Kind):
		return errPlan
	case s.Kind != "" && !strings.EqualFold(strings.TrimSpace(s.Kind), plan.Kind):
		return fmt.Errorf("the spec is for %s, and this command is for %s; use that engine's command, or write kind = %[2]q", s.Kind, plan.Kind)
	case s.Commit != "" && s.Source == "":
		return errors.New("a commit is given, but no source tree; add source")
	}
	return s.adoptKnobs(plan, arms)
}
