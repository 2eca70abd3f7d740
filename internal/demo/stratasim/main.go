// Package stratasim is a stand-in for Strata's server, for tests and demos on a
// machine with no card and no model. It keeps to the real server's command
// line, config, HTTP replies and logs, counts prompts with the config's
// tokenizer folder, and speaks the words of package tinymodel at a set speed.
// It computes nothing, and says so with "stand_in": true in /health.
//
// Any program that imports the package is the stand-in when its first argument
// is [Arg]; the arguments of serve/server.py follow. Its speed and its faults
// are set by the variables below, in its environment or in the
// config's "env".
//
// The demo of strata-row starts it through the same config, sandbox and checks as the real server, and runs three depths three
// times under a ceiling of 2,000 rounds/s. Only where bubblewrap is absent or blocked does it run unfenced, and the row says so.
//
// # Variables
//
//	STRATASIM_DECODE_TOK_S    800    the decode rate; above about 5,000, raise ceiling.rounds_per_s too
//	STRATASIM_PREFILL_TOK_S   50000  the prefill rate
//	STRATASIM_LOAD_MS         100    the time until its port opens
//	STRATASIM_SUMMARY_LAG_MS  0      the delay of a request's lines in the engine's log
//	STRATASIM_STOP_AFTER      never  the length at which a reply ends by itself
//	STRATASIM_RESIDENCY       none   what its logs claim: none (the row says cpu), whole, partial or silent
//	STRATASIM_FAULT           none   FAULT or FAULT@REQUEST, with commas between; the warm-up,
//	                                 short and long, is request 1
//
// # Faults
//
//	die         the engine dies in mid-reply, and the next request restarts it
//	cut         the connection closes in mid-reply
//	hang        the reply falls silent
//	exit        the server exits in mid-reply
//	overcount   half of the counted tokens are never sent
//	buffer      the reply arrives in one lump
//	cached      half of the prompt is reused
//	miss        lookups miss the expert cache
//	fail-start  the engine exits while loading; takes no request number
//	ignore-env  its arena line contradicts the environment; takes no request number
package stratasim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/tokenize"
)

// Arg is the first argument that turns the program into the stand-in.
const Arg = "__strata-stand-in"

func init() {
	if len(os.Args) < 2 || os.Args[1] != Arg {
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[2:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(2)
	}
	syscall.Exit(0) // under the race detector, os.Exit would first sleep for a second
}

// config holds the keys of Strata's config that the stand-in acts on.
type config struct {
	Args      []string          `json:"args"`
	Tokenizer string            `json:"tokenizer"`
	Log       string            `json:"log"`
	Env       map[string]string `json:"env"`
	ModelName string            `json:"model_name"`
	APIKeys   json.RawMessage   `json:"api_key"`
	Parallel  int               `json:"parallel"`
	Replicas  json.RawMessage   `json:"replicas"`
}

func (c *config) lookup(name string) (string, bool) {
	if value, set := c.Env[name]; set {
		return value, true
	}
	return os.LookupEnv(name)
}

// flag gives the value of the engine's last such flag.
func (c *config) flag(name string) string {
	for i, arg := range slices.Backward(c.Args) {
		if arg == name && i+1 < len(c.Args) {
			return c.Args[i+1]
		}
	}
	return ""
}

func (c *config) number(name string, otherwise int) int {
	if n, err := strconv.Atoi(c.flag(name)); err == nil && n >= 0 {
		return n
	}
	return otherwise
}

// batch gives each engine's slots. The engine line wins over the key.
func (c *config) batch() int { return min(c.number("--batch", c.Parallel), 8) }

// engines counts the replicas, which are a number or a list.
func (c *config) engines() int {
	var n int
	var list []json.RawMessage
	_, _ = json.Unmarshal(c.Replicas, &n), json.Unmarshal(c.Replicas, &list) // it is one of them at most
	return min(max(n, len(list), 1), 64)
}

func run(ctx context.Context, args []string, stdout io.Writer) error {
	flags := flag.NewFlagSet("stand-in", flag.ContinueOnError)
	kind, path := flags.String("engine", "mock", "strata or mock"), flags.String("config", "", "the config")
	host, port := flags.String("host", "127.0.0.1", "the address"), flags.Int("port", 8095, "the port; 0 takes a free one")
	key := flags.String("api-key", os.Getenv("STRATA_API_KEY"), "the key that requests need")
	if err := flags.Parse(args); err != nil {
		return err
	}
	var c config
	if *path != "" {
		data, err := files.Read(*path, 1<<20)
		if err == nil {
			err = json.Unmarshal(data, &c)
		}
		if err != nil {
			return fmt.Errorf("the config: %w", err)
		}
	}
	s, err := newServer(c, *kind == "mock", stdout)
	if err != nil {
		return err
	}

	var one string
	if *key != "" || json.Unmarshal(c.APIKeys, &s.keys) != nil {
		_ = json.Unmarshal(c.APIKeys, &one) // or it has none
		s.keys = strings.FieldsFunc(cmp.Or(*key, one), func(r rune) bool { return r == ',' || r == ' ' })
	}

	fmt.Fprintln(stdout, "this is benchrow's stand-in for Strata: it has no model, and its figures are simulated")
	if err := s.load(ctx); err != nil {
		return err
	}
	// As in Strata, the port is closed until the engine has loaded.
	listener, err := net.Listen("tcp", net.JoinHostPort(*host, strconv.Itoa(*port)))
	if err != nil {
		return err
	}
	fmt.Fprintf(stdout, "ready: http://%s/v1  (OpenAI: /v1/chat/completions, context %d tokens)\n", listener.Addr(), s.context)
	web := &http.Server{Handler: s.routes(), ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { web.Close() })
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	s.say("stopping ...")
	s.say("stopped")
	return nil
}

func newServer(c config, mock bool, stdout io.Writer) (*server, error) {
	settings, err := ReadSettings(c.lookup)
	if err != nil {
		return nil, err
	}
	s := &server{
		config: c, Settings: settings, mock: mock, stdout: stdout, logs: slices.Repeat([]io.Writer{io.Discard}, c.engines()),
		context: c.number("--max-context", 32768), slots: make(chan struct{}, max(c.batch(), 1)*c.engines()),
		window: min(c.number("--spec", 4)+2, 8),
	}
	if c.number("--suffix-draft", 1) == 0 {
		s.window = min(max(c.number("--spec", 4), 1), 8)
	}
	if mock {
		return s, nil
	}
	if s.tokenizer, err = tokenize.Open(c.Tokenizer); err != nil {
		return nil, err
	}
	for i := 0; i < len(s.logs) && c.Log != "" && err == nil; i++ {
		path := c.Log
		if ext := filepath.Ext(path); len(s.logs) > 1 {
			path = fmt.Sprintf("%s.r%d%s", strings.TrimSuffix(path, ext), i, ext)
		}
		s.logs[i], err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600) // open until the process ends
	}
	return s, err
}

// sleepUntil reports false if ctx ended first.
func sleepUntil(ctx context.Context, deadline time.Time) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(time.Until(deadline)):
		return true
	}
}
