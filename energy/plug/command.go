package plug

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kballard/go-shellquote"
)

func (a *address) readCommand(text string) (err error) {
	if a.command, err = shellquote.Split(text); err != nil {
		return errors.New("a quote in its command is not closed")
	}
	if len(a.command) > 0 && strings.HasPrefix(a.command[0], "refresh=") {
		err, a.command = a.set(a.command[0]), a.command[1:]
	}
	if len(a.command) > 0 && strings.Contains(a.command[0], "=") {
		return errors.New("its command is run without a shell; set a variable in your own, or with env NAME=value COMMAND")
	}
	if len(a.command) == 0 {
		return errors.New("it names no command; write exec:COMMAND, for one that prints watts")
	}
	return err
}

// command follows a program that prints a number of watts on each line. One that
// prints a single line and ends well is run again after each refresh. Its
// arguments and its output may hold a secret, so no error quotes them.
type command struct {
	argv    []string
	refresh time.Duration
	heard   chan struct{} // closed at the first value or failure

	mu    sync.Mutex
	watts float64
	err   error
	at    time.Time
}

func (m *Meter) start(opening context.Context, a address) error {
	c := &command{argv: a.command, refresh: a.refresh, heard: make(chan struct{})}
	if c.refresh == 0 {
		c.refresh = m.source.Refresh
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(opening))
	var running sync.WaitGroup
	running.Go(func() { c.follow(ctx) })
	m.source.Name, m.read, m.stop = filepath.Base(c.argv[0]), c.read, func() { cancel(); running.Wait() }
	select {
	case <-c.heard:
		return nil
	case <-opening.Done():
		return errors.New("the command has printed no line; a program that writes to a pipe may need to flush each one")
	}
}

func (c *command) follow(ctx context.Context) {
	again := time.NewTicker(c.refresh)
	defer again.Stop()
	for {
		lines, err := c.run(ctx)
		if err == nil && lines != 1 {
			err = fmt.Errorf("it ended after %d lines", lines)
		}
		if err != nil {
			c.hear(0, fmt.Errorf("the command failed (%w); run it by hand to see why, and put a pipeline in sh -c '...'", err))
		}
		if lines > 1 {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-again.C:
		}
	}
}

func (c *command) run(ctx context.Context) (lines int, err error) {
	cmd := exec.CommandContext(ctx, c.argv[0], c.argv[1:]...)
	out, err := cmd.StdoutPipe()
	if err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, errors.New("there is no such program, or it cannot be run")
	}
	// Its children may outlive it and hold the pipe. They end when they next write.
	defer context.AfterFunc(ctx, func() { out.Close() })()
	for scanner := bufio.NewScanner(out); scanner.Scan(); {
		text := strings.TrimSpace(strings.TrimPrefix(scanner.Text(), "\ufeff"))
		if text == "" {
			continue
		}
		lines++
		watts, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(text, "W")), 64)
		if err != nil {
			err = errors.New("the command printed a line that is not a number; print only the watts, as in 212.5")
		}
		c.hear(watts, err)
	}
	out.Close()
	return lines, cmd.Wait()
}

func (c *command) hear(watts float64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.at.IsZero() {
		close(c.heard)
	}
	c.watts, c.err, c.at = watts, err, time.Now()
}

func (c *command) read(context.Context) (map[string]channel, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil && time.Since(c.at) > 2*c.refresh+time.Second/2 {
		return nil, fmt.Errorf("the command is silent for longer than its refresh of %s; flush each line, or state another as in exec:refresh=5s COMMAND", c.refresh)
	}
	return map[string]channel{"0": {watts: c.watts}}, c.err
}
