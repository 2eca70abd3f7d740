package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/benchrow/benchrow/internal/program"
)

// drainTimeout is how long Done waits for the payload's last output, when a
// descendant keeps the pipe open.
const drainTimeout = 100 * time.Millisecond

// killTimeout bounds each wait for killed processes to go. It is long because a
// process that holds much GPU memory takes seconds to die.
const killTimeout = 30 * time.Second

// settle checks the config, makes its folders absolute, and finds the program.
func (cfg *Config) settle() (path string, err error) {
	if len(cfg.Argv) == 0 {
		return "", errors.New("the sandbox has no command to run; set Argv")
	}
	for i, entry := range cfg.Env {
		if strings.Index(entry, "=") < 1 || strings.Contains(entry, "\x00") {
			return "", fmt.Errorf("entry %d of the payload's environment is not of the form KEY=VALUE", i+1)
		}
	}
	for _, fence := range cfg.Require {
		if fence.Checks() == nil {
			return "", fmt.Errorf("unknown fence %q; the fences are %s and %s", fence, NetNS, IPFilter)
		}
		if cfg.Unfenced {
			return "", &RefusedError{
				Reason: FenceNotHeld,
				Detail: fmt.Sprintf("isolation by %s is required, but the sandbox is turned off", fence),
				Cure:   "turn the sandbox on, or do not require isolation",
			}
		}
	}
	if path, err = program.Find(cfg.Argv[0]); err != nil {
		if lookup, ok := errors.AsType[*exec.Error](err); ok {
			err = lookup.Err
		}
		return "", &ExecError{Program: cfg.Argv[0], Err: err}
	}
	if cfg.Scratch != "" {
		if cfg.Scratch, err = folder(cfg.Scratch); err != nil {
			return "", fmt.Errorf("scratch folder: %w", err)
		}
	}
	if cfg.Dir, err = folder(cmp.Or(cfg.Dir, cfg.Scratch, "/")); err != nil {
		return "", fmt.Errorf("working folder: %w", err)
	}
	return path, nil
}

// folder returns the absolute path of a folder that exists.
func folder(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", path)
	}
	return filepath.Abs(path)
}

// await closes Done once the payload has ended.
func (b *Box) await(wait func() Exit, o *output) {
	b.exit = wait()
	waitFor(o.drained, drainTimeout)
	close(b.done)
}

func waitFor(done <-chan struct{}, limit time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

// loopbackAddr parses addr without a name lookup, and accepts only loopback.
func loopbackAddr(network, addr string) (netip.AddrPort, error) {
	local := "127.0.0.1"
	switch network {
	case "tcp", "tcp4":
	case "tcp6":
		local = "::1"
	default:
		return netip.AddrPort{}, net.UnknownNetworkError(network)
	}
	if host, port, err := net.SplitHostPort(addr); err == nil && host == "localhost" {
		addr = net.JoinHostPort(local, port)
	}
	target, err := netip.ParseAddrPort(addr)
	if err != nil || !target.Addr().IsLoopback() {
		return netip.AddrPort{}, errors.New("only a loopback address with a port can be dialled, such as 127.0.0.1:8080")
	}
	return target, nil
}
