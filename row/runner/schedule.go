package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/workload"
)

// schedule sends a row's work to the engine, and journals the replies.
type schedule struct {
	arm  *arm
	site *site
	log  *rowLog
	work *work

	left      []Workload               // those that have not begun
	sent      []Job                    // one for each of the journal's requests
	texts     map[identity.Digest]bool // that the journal holds
	numbered  map[row.Ask]int          // how many generated prompts of each series were used
	interim   row.Interim
	spares    int         // that were sent
	tries     map[int]int // the spares for each lost request
	reasoning reasoning
	live      liveState
}

func (s *schedule) warmUp(ctx context.Context) error {
	s.log.progress("warming up", 0, 0)
	short := s.work.probe(workload.WarmUp, 0)
	replies, err := s.ask(ctx, short)
	if err != nil {
		return err
	}
	if q := replies[0].Request; q.HTTPStatus != 0 {
		return fmt.Errorf("the engine refused the warm-up: %s", q.Error)
	}
	if err := s.tryTokenizer(ctx, short, replies[0].Request.Report.PromptTokens); err != nil {
		return err
	}
	// The short prompt has shown what the template adds; in a long one, a tokenizer's small differences would hide that.
	if long, needed := s.work.longWarmUp(s.arm.plan.Tokenizer); needed {
		_, err = s.ask(ctx, long)
	}
	return err
}

// begin returns the workloads to run, now that it is known which cards serve.
func (s *schedule) begin() []Workload {
	s.left = slices.DeleteFunc(slices.Clone(s.work.workloads), func(w Workload) bool { return w.forEnergy && !s.site.wantsWindows() })
	var window float64
	if len(s.site.waitedFor()) > 0 {
		window = s.work.spec.Thresholds.Energy.LeastSeconds
	}
	if box := s.site.box(); box != nil && window > 0 {
		window = s.site.energyRules().LeastWindow(*box).Seconds()
	}
	s.live.expect(s.left, window)
	return s.left
}

// run runs the next workload, and replaces what it lost.
func (s *schedule) run(ctx context.Context, w Workload) (err error) {
	s.left = s.left[1:]
	a := &Asker{s, &w}
	if w.Run != nil {
		if !w.Kind.BuiltIn() {
			s.log.progress(w.Planned[0][0].String(), 0, 0)
		}
		err = w.Run(ctx, a)
	}
	for i := 0; w.Run == nil && err == nil && i < len(w.Planned); i++ {
		s.log.progress(w.Planned[i][0].String(), i+1, len(w.Planned))
		_, err = a.Ask(ctx, w.Planned[i]...)
	}
	if err != nil || w.Spare == nil || w.forEnergy {
		return err
	}
	return s.replaceLost(ctx)
}

// inWindow marks the time that work takes as an energy window.
func (s *schedule) inWindow(ctx context.Context, w row.Window, work func(from time.Duration) error) error {
	w.Span.From = s.site.mark()
	if err := work(w.Span.From); err != nil {
		return err
	}
	w.Span.To = s.site.mark()
	s.site.window(w)
	return s.checkpoint(ctx)
}

// checkpoint does the bookkeeping that must stay out of timed requests and energy windows.
func (s *schedule) checkpoint(ctx context.Context) error {
	s.site.drain()
	s.log.sync()
	return cmp.Or(context.Cause(ctx), s.log.failure())
}
