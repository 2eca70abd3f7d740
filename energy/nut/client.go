package nut

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/benchrow/benchrow/internal/secret"
)

const (
	defaultPort = "3493"
	// timeout bounds one exchange, with its connecting.
	timeout = 5 * time.Second
)

var (
	errClosed = errors.New("the meter is closed")
	upsName   = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)
)

// client holds one connection to upsd, made when it is needed.
type client struct {
	ups, address string

	turn   chan struct{} // a lock that a context can give up on
	conn   net.Conn
	reader *bufio.Reader
	closed bool
}

func newClient(target string) (*client, error) {
	ups, address, _ := strings.Cut(target, "@")
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port, err = net.SplitHostPort(address + ":" + defaultPort)
	}
	number, portErr := strconv.ParseUint(port, 10, 16)
	if err != nil || portErr != nil || number == 0 || host == "" || !upsName.MatchString(ups) {
		return nil, fmt.Errorf("%q does not name a UPS; write UPS@HOST or UPS@HOST:PORT, as for upsc", secret.Blot(target))
	}
	return &client{ups: ups, address: net.JoinHostPort(host, port), turn: make(chan struct{}, 1)}, nil
}

func (c *client) get(ctx context.Context, name string) (value string, err error) {
	err = c.ask(ctx, "GET VAR "+c.ups+" "+name, func(r *bufio.Reader) (err error) {
		value, err = readVariable(r, c.ups, name)
		return err
	})
	return value, err
}

func (c *client) list(ctx context.Context) (vars variables, err error) {
	err = c.ask(ctx, "LIST VAR "+c.ups, func(r *bufio.Reader) (err error) {
		vars, err = readList(r, c.ups)
		return err
	})
	return vars, err
}

// ask sends a command and reads its reply. upsd drops idle clients, so a
// command that breaks an old connection is sent again on a new one.
func (c *client) ask(ctx context.Context, command string, read func(*bufio.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return unreachable{ctx.Err()}
	}
	if c.closed {
		return errClosed
	}
	for {
		old := c.conn != nil
		err := c.exchange(ctx, command, read)
		if _, refused := errors.AsType[ServerError](err); err == nil || refused {
			return err
		}
		c.hangUp()
		switch {
		case errors.Is(err, ErrProtocol):
			return err
		case ctx.Err() != nil:
			return unreachable{ctx.Err()}
		case !old:
			return unreachable{err}
		}
	}
}

func (c *client) exchange(ctx context.Context, command string, read func(*bufio.Reader) error) error {
	if c.conn == nil {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.address)
		if err != nil {
			return err
		}
		c.conn, c.reader = conn, newReader(conn)
	}
	conn := c.conn
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, command+"\n"); err != nil {
		return err
	}
	return read(c.reader)
}

func (c *client) hangUp() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

func (c *client) close() {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	c.closed = true
	c.hangUp()
}

// unreachable words a network error without its addresses, because the text
// goes into samples that may be published.
type unreachable struct{ cause error }

func (e unreachable) Unwrap() error { return e.cause }

func (e unreachable) Error() string {
	why := "the connection failed"
	if errno, ok := errors.AsType[syscall.Errno](e.cause); ok {
		why = errno.Error()
	} else if _, ok := errors.AsType[*net.DNSError](e.cause); ok {
		why = "its host name did not resolve"
	} else if errors.Is(e.cause, context.DeadlineExceeded) {
		why = "no answer in time"
	} else if errors.Is(e.cause, context.Canceled) {
		return "the request to upsd was canceled"
	}
	return "cannot reach upsd (" + why + "); check that it runs and listens at that address"
}
