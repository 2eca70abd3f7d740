package runner

import (
	"context"
	"net"
	"net/url"
	"time"

	"github.com/benchrow/benchrow/row/runner/internal/kit"
)

// trial makes what the runner would pass to an [Engine], without a row.
type trial struct{ pulse *pulse }

// ForRunnertest serves package runnertest, and cannot be called from another module.
func ForRunnertest(ctx context.Context, _ kit.Key) trial {
	p := startPulse(nil)
	context.AfterFunc(ctx, p.stop)
	return trial{p}
}

// Setup checks a spec, and gives a setup that has only it and its work.
func (trial) Setup(spec Spec) (s *Setup, err error) {
	if err := spec.Check(); err != nil {
		return nil, err
	}
	s = &Setup{Spec: spec.withDefaults()}
	s.work, err = newWork(context.Background(), &s.Spec, nil)
	return s, err
}

// Server gives the way to the server at base. It counts as launched if log names a file.
func (t trial) Server(base *url.URL, apiKey, log string) *Server {
	return &Server{pulse: t.pulse, base: base, apiKey: apiKey, log: log, dial: new(net.Dialer).DialContext}
}

// Exchange gives an exchange that waits for at most silence, and a function
// that closes it and returns all that was emitted, with the number of timed chunks.
func (trial) Exchange(server *Server, silence time.Duration) (*Exchange, func() (Chunk, int)) {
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
