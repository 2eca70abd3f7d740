package runner_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// lines is the arm of a stand-in server that answers with a token to a line.
type lines struct{}

func (lines) Plan(context.Context, *runner.Setup) (*runner.Plan, error) {
	// An arm that launches its engine also gives a Command, Files to pin and a Tokenizer.
	return &runner.Plan{Kind: "lines", Simulated: true, Model: row.Model{Name: "stand-in"}}, nil
}

func (lines) Ready(ctx context.Context, server *runner.Server) error {
	return server.Await(ctx, func() error { return server.Get(ctx, "/", nil) })
}

func (lines) Generate(ctx context.Context, x *runner.Exchange, request runner.Request) (row.Report, error) {
	reply, err := x.Stream(ctx, "/", []byte(request.Messages[0].Content))
	if err != nil {
		return row.Report{}, err
	}
	tokens := bufio.NewScanner(reply)
	for tokens.Scan() {
		x.Emit(runner.Chunk{Text: tokens.Text()})
	}
	return row.Report{Finish: row.FinishStop}, tokens.Err()
}

func (lines) Claim(context.Context, *runner.Server) (runner.Claim, error) { return runner.Claim{}, nil }

func (lines) Unload(context.Context, *runner.Server) error { return nil }

// This arm gives no token counts, so its row is sealed with its figures withheld.
func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, "Hello\n world\n")
	}))
	defer server.Close()
	dir, err := os.MkdirTemp("", "row")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	spec := runner.Spec{URL: server.URL, Out: dir, Depths: []int{512}, Repeats: 2}
	result, err := runner.Run(context.Background(), lines{}, spec, runner.Options{})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Row.State, result.Row.Verdict)
	for _, run := range result.Row.Runs {
		fmt.Println(run.Chunks, "chunks:", run.Decode)
	}
	// Output:
	// ended incomplete
	// 2 chunks: withheld (count-unverified)
	// 2 chunks: withheld (count-unverified)
}
