package llamacpp

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/runnertest"
)

func TestOnlySessionsFillTheStoreOfPrompts(t *testing.T) {
	for _, c := range []struct {
		sessions int
		args     string
		want     string // e is a slot that was emptied, and r a request
	}{
		{2, "", "eer eer eer r eer "},
		{1, "", "r r r r r "},
		{2, "--cache-ram 100", "r r r r r "},
		{2, "--cache-prompt", "r r r r r "},
	} {
		e, _, plan, err := planned(t, runner.Spec{Sessions: c.sessions, Slots: 2}, c.args, false)
		testenv.Check(t, err)
		seen := make(chan string, 100)
		server := runnertest.Server(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Get("action") == "erase" && slices.Contains(plan.Command, "--slot-save-path") {
				seen <- "e"
				return
			}
			seen <- "r "
			fmt.Fprintln(w, `data: {"choices":[{"delta":{"content":"a"},"finish_reason":"stop"}]}`)
		}), "")
		for _, reuse := range []bool{false, false, true, true, false} {
			x, _ := runnertest.Exchange(t, server)
			_, err := e.Generate(t.Context(), x, runner.Request{Reuse: reuse, NaturalEnd: true})
			testenv.Check(t, err)
		}
		// To empty a slot that is at work would wait for its request.
		leave, err := e.store.enter(t.Context(), server, false)
		testenv.Check(t, err)
		before := len(seen)
		beside, err := e.store.enter(t.Context(), server, false)
		testenv.Check(t, err)
		leave()
		beside()
		got := ""
		for len(seen) > e.store.slots {
			got, before = got+<-seen, before-1
		}
		if got != c.want || before != len(seen) {
			t.Errorf("%d sessions with %q: got %q, want %q; %d were emptied beside a request", c.sessions, c.args, got, c.want, len(seen)-before)
		}
	}
}

func TestAServerThatEmptiesNoSlot(t *testing.T) {
	for status, goesOn := range map[int]bool{http.StatusNotImplemented: true, http.StatusInternalServerError: false} {
		server := runnertest.Server(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }), "")
		if _, err := (&promptStore{slots: 1}).enter(t.Context(), server, false); (err == nil) != goesOn {
			t.Errorf("%d gives %v", status, err)
		}
	}
}
