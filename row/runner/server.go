package runner

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
)

const (
	maxReplyBytes  = 128 << 20 // a vocabulary is about 20 MiB
	maxStreamBytes = 1 << 30
	maxLogRead     = 64 << 20
)

// Server is the way to an engine's HTTP server, inside the sandbox or not.
// Every request has a connection of its own, and no proxy or redirect is followed.
type Server struct {
	base    *url.URL
	apiKey  string
	header  *http.Header
	secrets secrets
	dial    func(ctx context.Context, network, addr string) (net.Conn, error)
	pids    func() []int
	pulse   *pulse
	log     string        // the file of a launched engine's output
	limit   time.Duration // of an untimed request; 0 for none
}

// StatusError is a reply whose status is not one of success.
type StatusError struct {
	// Status is the HTTP status.
	Status int
	// Body is the start of the reply.
	Body string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("the server answered %d: %s", e.Status, plain.Clip(strings.TrimSpace(e.Body), 400))
}

// errUnreachable marks a request that never reached the server.
var errUnreachable = errors.New("cannot reach the server")

// within returns the same server with a limit on each untimed request.
func (s Server) within(limit time.Duration) *Server {
	s.limit = limit
	return &s
}

// SetHeader adds header fields to every later request, in place of any with the same names. Call it while planning, and
// list any values that must stay out of the bundle in [Plan.Secrets].
func (s *Server) SetHeader(header http.Header) { s.header = new(header.Clone()) }

// Launched reports whether the runner started the engine.
func (s *Server) Launched() bool { return s.log != "" }

// PIDs returns the engine's processes, as the host numbers them; none if they are not known.
func (s *Server) PIDs() []int {
	if s.pids == nil {
		return nil
	}
	return s.pids()
}

// Log returns the whole lines that a launched engine has written to its
// standard output and error from offset on, up to 64 MiB. Add their length to
// the offset to read on.
func (s *Server) Log(offset int64) []byte {
	f, err := os.Open(s.log)
	if err != nil {
		return nil
	}
	defer f.Close()
	data, _ := io.ReadAll(io.NewSectionReader(f, offset, maxLogRead)) // what was read still counts
	return data[:bytes.LastIndexByte(data, '\n')+1]
}

// logTail gives the engine's last words, to follow a message.
func (s *Server) logTail() string {
	info, err := os.Stat(s.log)
	if err != nil {
		return ""
	}
	tail := s.Log(max(info.Size()-4096, 0))
	lines := strings.FieldsFunc(s.secrets.hideSaid(string(tail)), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) == 0 {
		return ""
	}
	lines = lines[max(len(lines)-3, 0):]
	for i, line := range lines {
		lines[i] = plain.Clip(plain.Text(strings.TrimSpace(line)), 240)
	}
	return "; its log ends: " + strings.Join(lines, " | ")
}

// Get reads the JSON at path into reply.
func (s *Server) Get(ctx context.Context, path string, reply any) error {
	return s.Send(ctx, http.MethodGet, path, nil, 0, reply)
}

// Post sends request as JSON, and reads the JSON of the answer into reply.
func (s *Server) Post(ctx context.Context, path string, request, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return s.Send(ctx, http.MethodPost, path, bytes.NewReader(body), int64(len(body)), reply)
}

// Send sends size bytes from body, and reads the JSON of the answer into reply
// unless that is nil. A status other than success is a *[StatusError].
func (s *Server) Send(ctx context.Context, method, path string, body io.Reader, size int64, reply any) error {
	return s.Read(ctx, method, path, body, size, func(answer io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(answer, maxReplyBytes+1))
		if err != nil || reply == nil {
			return err
		}
		if _, err = jsontree.Check(data, jsontree.Limits{MaxBytes: maxReplyBytes, MaxValues: 1 << 22}); err != nil {
			return err
		}
		return json.Unmarshal(data, reply)
	})
}

// Read is [Server.Send] for an answer that is not one JSON value, such as a stream that is not timed.
func (s *Server) Read(ctx context.Context, method, path string, body io.Reader, size int64, read func(answer io.Reader) error) error {
	if s.limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = s.pulse.within(ctx, s.limit, stopf(row.CodeGuardTripped, "the engine did not answer %s for %s (silence_s)", path, s.limit))
		defer cancel()
	}
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	answer, err := s.roundTrip(conn, method, path, body, size)
	if err == nil {
		err = read(answer)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", method, path, err)
	}
	return nil
}

// Await calls try until it succeeds, for a server that is still starting or
// stopping. If ctx ends first, the error also gives the last failure.
func (s *Server) Await(ctx context.Context, try func() error) error {
	for pause := 5 * time.Millisecond; ; pause = min(pause*3/2, 100*time.Millisecond) {
		err := try()
		if err == nil {
			return nil
		}
		if !s.pulse.sleep(ctx, pause) {
			return fmt.Errorf("%w (last: %w)", context.Cause(ctx), err)
		}
	}
}

// boundConn is a connection that ends with a context.
type boundConn struct {
	net.Conn
	unbind func() bool
}

func (c boundConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}

func (s *Server) port() string {
	if port := s.base.Port(); port != "" {
		return port
	}
	if s.base.Scheme == "https" {
		return "443"
	}
	return "80"
}

func (s *Server) connect(ctx context.Context) (net.Conn, error) {
	addr := net.JoinHostPort(s.base.Hostname(), s.port())
	dialing, cancel := s.pulse.within(ctx, 30*time.Second, context.DeadlineExceeded)
	defer cancel()
	raw, err := s.dial(dialing, "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w at %s: %w", errUnreachable, addr, cmp.Or(context.Cause(dialing), err))
	}
	conn := quiet(raw)
	if s.base.Scheme == "https" {
		secure := tls.Client(raw, &tls.Config{ServerName: s.base.Hostname(), MinVersion: tls.VersionTLS12})
		if err := secure.HandshakeContext(dialing); err != nil {
			raw.Close()
			return nil, fmt.Errorf("%w at %s: %w", errUnreachable, addr, err)
		}
		conn = secure
	}
	return boundConn{conn, context.AfterFunc(ctx, func() { raw.Close() })}, nil
}

// roundTrip writes one request and returns the body of its reply. It does so
// on the calling goroutine, so no hand-over stands between a byte and its time.
func (s *Server) roundTrip(conn io.ReadWriter, method, path string, body io.Reader, size int64) (io.Reader, error) {
	request, err := http.NewRequest(method, strings.TrimSuffix(s.base.String(), "/")+path, body)
	if err != nil {
		return nil, err
	}
	request.ContentLength, request.Close = size, true
	request.Header.Set("User-Agent", "benchrow")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if s.apiKey != "" {
		request.Header.Set("Authorization", "Bearer "+s.apiKey)
	}
	if s.header != nil {
		maps.Copy(request.Header, *s.header)
		request.Host = cmp.Or(s.header.Get("Host"), request.Host)
	}
	// A server may refuse a request before it has read it all, so read its reason in any case.
	sendErr := request.Write(conn)
	limited := &io.LimitedReader{R: conn, N: 1 << 20}
	response, err := http.ReadResponse(bufio.NewReader(limited), request) //nolint:bodyclose // The caller closes the connection.
	if err != nil {
		return nil, errors.Join(sendErr, err)
	}
	limited.N = maxStreamBytes
	if response.StatusCode/100 != 2 {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10)) // the status says enough
		return nil, &StatusError{Status: response.StatusCode, Body: s.secrets.hideSaid(string(text))}
	}
	return response.Body, nil
}
