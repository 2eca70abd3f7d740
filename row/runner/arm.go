package runner

import (
	"cmp"
	"errors"
	"path/filepath"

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

// Finish says why a reply ended, for an engine that says "length" both at the output limit and for a full
// context. usable is how many tokens of prompt and output fill its context; 0 or less if that is unknown.
func (q Request) Finish(r row.Report, usable int) row.Finish {
	if r.Finish == row.FinishLength && usable > 0 && r.PromptTokens != nil && r.OutputTokens != nil &&
		*r.OutputTokens < q.MaxTokens && *r.PromptTokens+*r.OutputTokens >= usable {
		return row.FinishContext
	}
	return r.Finish
}
