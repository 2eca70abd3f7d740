package runner

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"path/filepath"
	"time"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/program"
	"github.com/benchrow/benchrow/row"
)

// UseDemo puts the demo's tiny model into the spec, if that asks for the demo.
// It returns the findings that the plan must then carry.
func (s *Setup) UseDemo() ([]row.Finding, error) {
	switch {
	case !s.Spec.Demo:
		return nil, nil
	case s.Spec.Model != "":
		return nil, errors.New("the demo has its own model; drop --demo or --model")
	}
	// More threads than free cores slow the tiny model a hundredfold.
	s.Spec.Model, s.Spec.Threads = filepath.Join(s.Inputs, "tiny-random.gguf"), cmp.Or(s.Spec.Threads, 1)
	finding := row.NewFinding(row.CodeRandomWeights, row.Info, "/model",
		"the demo's model is tiny and has random weights: the engine is real, but these speeds say nothing about real models")
	return []row.Finding{finding}, tinymodel.WriteFile(s.Spec.Model, tinymodel.Options{})
}

// Program finds the spec's engine, or else the usual one, and follows its links
// to the file that is pinned and run. The error ends with cure.
func (s *Setup) Program(usual, cure string) (string, error) {
	return program.Engine(cmp.Or(s.Spec.Engine, usual), cure)
}

// Finish gives the end of a reply from an engine that also says "length" for a
// full context. It stops once prompt and output have usable tokens; 0 or less if that is unknown.
func (q Request) Finish(r row.Report, usable int) row.Finish {
	if r.Finish == row.FinishLength && usable > 0 && r.PromptTokens != nil && r.OutputTokens != nil &&
		*r.OutputTokens < q.MaxTokens && *r.PromptTokens+*r.OutputTokens >= usable {
		return row.FinishContext
	}
	return r.Finish
}

// Trial makes what the runner would pass to an [Engine], without a row. Use it through package runnertest.
type Trial struct{ pulse *pulse }

// StartTrial starts a trial, which lasts as long as ctx.
func StartTrial(ctx context.Context) Trial {
	p := startPulse(nil)
	context.AfterFunc(ctx, p.stop)
	return Trial{p}
}

// Setup checks a spec, and gives a setup that has only it and its work.
func (Trial) Setup(spec Spec) (s *Setup, err error) {
	if err := spec.Check(); err != nil {
		return nil, err
	}
	s = &Setup{Spec: spec.withDefaults()}
	s.work, err = newWork(context.Background(), &s.Spec, nil)
	return s, err
}

// Server gives the way to the server at base. It counts as launched if log names a file.
func (t Trial) Server(base *url.URL, apiKey, log string) *Server {
	return &Server{pulse: t.pulse, base: base, apiKey: apiKey, log: log, dial: new(net.Dialer).DialContext}
}

// Exchange gives an exchange that waits for at most silence, and a function
// that closes it and returns all that was emitted, with the number of timed chunks.
func (Trial) Exchange(server *Server, silence time.Duration) (*Exchange, func() (Chunk, int)) {
	x := &Exchange{Server: server.within(silence), silence: silence, patience: silence, scored: true}
	return x, func() (Chunk, int) {
		if x.conn != nil {
			x.conn.Close()
		}
		all := Chunk{Thinking: x.thinking.String(), Text: x.text.String(), IDs: x.ids}
		for _, token := range x.sampled {
			all.Logprobs = append(all.Logprobs, token.SampledToken)
		}
		return all, len(x.sizes)
	}
}
