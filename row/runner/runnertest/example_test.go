package runnertest_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"slices"

	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/chat"
	"github.com/benchrow/benchrow/row/runner/runnertest"
)

func Example() {
	t := new(test) // a test has its *testing.T
	defer t.end()

	tokens, err := runnertest.Setup(t, runner.Spec{Depths: []int{1000}}).FitContext(nil, 0)
	fmt.Println(tokens, err)

	server := runnertest.Server(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, `data: {"choices":[{"delta":{"content":"Hello"}}]}`)
		fmt.Fprintln(w, `data: {"choices":[{"delta":{"content":" there"},"finish_reason":"stop"}]}`)
	}), "loaded\n")
	x, emitted := runnertest.Exchange(t, server)
	result, err := chat.Ask(t.Context(), x, runner.Request{}, nil)
	reply, chunks := emitted()
	fmt.Println(reply.Text, chunks, result.Report().Finish, err)
	fmt.Printf("%s", server.Log(0))
	// Output:
	// 2560 <nil>
	// Hello there 2 stop <nil>
	// loaded
}

type test struct{ cleanups []func() }

func (*test) Helper()            {}
func (*test) Fatal(args ...any)  { log.Fatal(args...) }
func (t *test) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }

func (t *test) Context() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	return ctx
}

func (t *test) TempDir() string {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func (t *test) end() {
	for _, f := range slices.Backward(t.cleanups) {
		f()
	}
}
