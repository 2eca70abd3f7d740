package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row"
)

// A Recognizer is an engine that knows its server by the command line, which is all
// that can be seen of one that runs as another user, as a system service does.
type Recognizer interface {
	Recognizes(args []string) bool
}

// attached is a server that already runs.
type attached struct {
	site   *site
	server *Server
	pid    int // of the local process behind its address, or 0

	variables row.Variables
}

func (t *attached) locate(ctx context.Context, setup *Setup) error {
	spec := t.site.spec
	base, err := url.Parse(spec.URL)
	if err != nil {
		return err
	}
	// People paste the address that an OpenAI client wants, or the chat route itself.
	for _, end := range []string{"/", "/chat/completions", "/v1"} {
		base.Path = strings.TrimSuffix(base.Path, end)
	}
	t.server.base, t.server.apiKey, t.server.dial = base, spec.APIKey, new(net.Dialer).DialContext

	addr, _ := netip.ParseAddr(base.Hostname()) // a name gives the zero address
	if t.pid = spec.PID; t.pid != 0 {
		if _, err := identity.CommandLine(t.pid); err != nil {
			return fmt.Errorf("--pid %d names no process that can be read here: %w", t.pid, err)
		}
	} else if port, err := strconv.Atoi(t.server.port()); err == nil && (addr.IsLoopback() || addr.IsUnspecified() || base.Hostname() == "localhost") {
		// Without it the row says what it could not pin.
		if t.pid, err = identity.Listener(port); errors.Is(err, fs.ErrPermission) && t.site.recognizer != nil {
			t.pid, _ = identity.LikelyListener(port, t.site.recognizer.Recognizes)
		}
	}
	setup.Server, setup.PID, t.site.occupied = t.server, t.pid, true
	if t.pid != 0 {
		t.site.use(t.site.machine.InReach(ctx, append(identity.Descendants(t.pid), t.pid))) // it may load onto any card, if the plan says that it is the engine
	}
	return nil
}

// freshSalt keeps a server that already runs from having seen the generated prompts.
func freshSalt() string { return strings.ToLower(rand.Text()[:12]) }

// adopt lets the cards count only for a server that is known to run on this machine. Unless
// the spec names them, all are watched, and those that it holds are locked.
func (t *attached) adopt(ctx context.Context, plan *Plan) (err error) {
	spec := t.site.spec
	if t.pid == 0 || (!plan.Identified && spec.PID == 0) {
		t.site.disown()
	} else {
		t.server.pids = func() []int { return append(identity.Descendants(t.pid), t.pid) }
		t.readVariables(plan)
		if len(spec.Cards) > 0 {
			err = t.site.choose(ctx)
		} else {
			err = t.site.lockHeld(ctx)
		}
	}
	if why, refused := errors.AsType[*stop](err); refused {
		t.site.log.finding(why.finding)
		err = nil
	}
	if spec.wantsFence() {
		refuseFence(t.site.log, "network isolation is required, but a server that already runs has none", "Leave out --url, or netns and ip_filter from --require.")
	}
	return err
}

// readVariables records those that tune the server, and no other of its environment.
func (t *attached) readVariables(plan *Plan) {
	environ, err := identity.Environ(t.pid)
	if err != nil {
		t.site.log.finding(row.Finding{Code: row.CodeSettingUnread, Severity: row.Info, Path: "/engine/variables",
			Message: fmt.Sprint("the variables that tune the server are not known: ", err), Cure: "Let benchrow launch the engine, or run it as the server's user."})
	}
	for _, pair := range pairs(tuning(environ, plan)) {
		t.variables.Env = append(t.variables.Env, t.site.log.secrets.hideSaid(pair))
	}
}

func (t *attached) start(ctx context.Context) error {
	t.site.log.progress("reaching the server", 0, 0)
	t.site.guard.setLoading(true)
	return context.Cause(ctx)
}

func (t *attached) loaded(ctx context.Context) error {
	defer t.site.noteUnlocked()
	return t.site.lockHeld(ctx)
}

func (t *attached) describe(p *row.Plan)                { p.URL, p.Variables = t.server.base.String(), t.variables }
func (t *attached) inspect([]identity.Pin)              {}
func (t *attached) exited(context.Context) error        { return nil }
func (t *attached) stop(context.Context, ending, []int) {}
func (t *attached) release()                            {}
