package llamacpp

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/benchrow/benchrow/row/runner"
)

// A promptStore keeps the server's store of prompts in RAM, which sessions that take turns need, out of all other
// requests. Before it reads a new prompt the server copies the slot's last one there: that adds to the new one's
// TTFT a time that grows with the last one's length, and gigabytes to the peak of RAM. An empty slot is not copied.
type promptStore struct {
	slots int // 0 if the store is off, or the user's own choice

	requests sync.RWMutex // read-locked by each that is under way
	inUse    bool         // by the sessions
}

// enter empties the slots before the clock starts, unless the request goes on with the sessions or finds others under way.
func (s *promptStore) enter(ctx context.Context, server *runner.Server, reuse bool) (leave func(), err error) {
	if s.slots > 0 && s.requests.TryLock() {
		for slot := 0; slot < s.slots && err == nil && (!reuse || !s.inUse); slot++ {
			err = server.Post(ctx, fmt.Sprintf("/slots/%d?action=erase", slot), struct{}{}, nil)
		}
		s.inUse = reuse
		s.requests.Unlock()
	}
	// Some builds empty no slot once --mmproj is given, and their requests go as their users' do.
	if err != nil && !hasStatus(err, http.StatusNotImplemented) {
		return nil, fmt.Errorf("cannot empty the server's slots: %w; choose its store of prompts yourself, as with --engine-arg=--cache-ram=0", err)
	}
	s.requests.RLock()
	return s.requests.RUnlock, nil
}
