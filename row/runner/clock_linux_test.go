package runner_test

import (
	"sync"
	"time"

	"github.com/benchrow/benchrow/internal/test/fakeengine"
)

// clock holds a row's alarms. Its polls come at once, and its limits pass when a test says so.
type clock struct {
	mu      sync.Mutex
	pending map[*time.Timer]time.Duration
}

func (c *clock) after(limit time.Duration, f func()) (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wait := limit
	switch limit {
	case 200 * time.Millisecond, 500 * time.Millisecond, time.Second: // the release, the guard and the progress line
		wait = 20 * time.Millisecond
	}
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if _, due := c.pending[timer]; due {
			delete(c.pending, timer)
			f()
		}
	})
	if c.pending == nil {
		c.pending = map[*time.Timer]time.Duration{}
	}
	c.pending[timer] = limit
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		timer.Stop()
		delete(c.pending, timer)
	}
}

// pass waits until the row is under a limit of up to d, and of more than half that, and lets it pass.
func (r *rig) pass(d time.Duration) {
	r.Helper()
	fakeengine.Eventually(r, "the limit has begun", func() bool { return r.clock.pass(d) })
}

func (c *clock) pass(d time.Duration) (found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for timer, limit := range c.pending {
		if limit > d/2 && limit <= d {
			found = timer.Reset(0) || found
		}
	}
	return found
}
