package worktest

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/publish"
	"github.com/benchrow/benchrow/row/runner"
)

// model is a made-up language model over 40 words, whose whole distribution a test knows. noise stands for quantization.
type model struct{ noise float64 }

func (m model) next(prefix string) map[string]float64 {
	seed := fnv.New64a()
	seed.Write([]byte(prefix))
	random, logprobs, sum := rand.New(rand.NewPCG(seed.Sum64(), 0)), map[string]float64{}, 0.0
	for _, word := range tinymodel.Words()[:40] {
		logprobs[" "+word] = 2*random.NormFloat64() + m.noise*random.NormFloat64()
		sum += math.Exp(logprobs[" "+word])
	}
	for word := range logprobs {
		logprobs[word] -= math.Log(sum)
	}
	return logprobs
}

func likeliest(logprobs map[string]float64) []string {
	var words []string
	for word := range logprobs {
		words = append(words, word)
	}
	slices.SortFunc(words, func(a, b string) int { return int(math.Copysign(1, logprobs[b]-logprobs[a])) })
	return words
}

func (m model) writes(prompt string, tokens int) (text string) {
	for range tokens {
		text += likeliest(m.next(prompt + "\n\n" + text))[0]
	}
	return text
}

// serve gives a stand-in for the model. One that leads has the route for raw prompts.
func (m model) serve(leads bool) *standIn {
	s := &standIn{answer: func(q request) reply { return reply{text: m.writes(q.last(), min(q.MaxTokens, 24))} }}
	if leads {
		s.completes = func(w http.ResponseWriter, prompt string) {
			logprobs := m.next(prompt)
			for _, word := range likeliest(logprobs)[row.TopAlternatives:] {
				delete(logprobs, word)
			}
			top, _ := json.Marshal(logprobs)
			fmt.Fprintf(w, `{"choices":[{"logprobs":{"top_logprobs":[%s]}}],"usage":{"prompt_tokens":%d}}`, top, s.tokenizer.Count(prompt))
		}
	}
	return s
}

func TestFidelityIsALowerBoundOfTheTruth(t *testing.T) {
	t.Parallel()
	reference := model{}.serve(true).measure(t, runner.Spec{Fidelity: true, Limit: 6}).Is(row.Ended, row.VerdictValid)
	if f := reference.Fidelity; !f.Recorded || f.Reference.ID != reference.ID || f.Scored != 6*24 || f.Top1.Status != row.Unavailable {
		t.Fatalf("the reference is %+v", f)
	}
	for _, noise := range []float64{0, 0.1, 0.8} {
		var kl, same float64
		for _, e := range reference.Journal {
			for text := ""; e.Led != nil && strings.Count(text, " ") < 24; {
				p, q := model{}.next(e.Led.Prompt+text), model{noise}.next(e.Led.Prompt+text)
				for word := range p {
					kl += math.Exp(p[word]) * (p[word] - q[word]) / 144
				}
				if text += likeliest(p)[0]; likeliest(p)[0] == likeliest(q)[0] {
					same += 1.0 / 144
				}
			}
		}
		got := model{noise}.serve(true).measure(t, runner.Spec{FidelityTo: reference.Dir, LeastFidelity: 0.8})
		f := got.Fidelity
		top1, _ := f.Top1.Get()
		bound, ok := f.KL.Get()
		if !ok || math.Abs(top1-same) > 1e-9 || bound > kl+1e-7 || bound < 0.8*kl || f.Reference != reference.Fidelity.Reference {
			t.Errorf("noise %g: top1 %s for a true %g, and KL %s for a true %g", noise, f.Top1, same, f.KL, kl)
		}
		if in := f.KL.Interval; in.Low > bound || in.High < bound || noise > 0 && in.Low == in.High {
			t.Errorf("noise %g: KL %s", noise, f.KL)
		}
		if low := rowtest.Count(got.Findings, row.CodeFidelityLow) > 0; low != (same < 0.8) || low == (got.Verdict == row.VerdictValid) || low != (noise > 0.5) {
			t.Errorf("noise %g: top1 %s, and the row is %s", noise, f.Top1, got.Verdict)
		}
	}

	t.Run("an engine that cannot be led", func(t *testing.T) {
		f := model{0.8}.serve(false).measure(t, runner.Spec{FidelityTo: reference.Dir}).Fidelity
		if first, ok := f.FirstDivergence.Get(); !ok || first > 8 || f.Top1.Status != row.Unavailable || f.KL.Status != row.Unavailable {
			t.Errorf("got %+v", f)
		}
	})

	t.Run("an edited copy of the reference", func(t *testing.T) {
		j := model{0.8}.serve(true).measure(t, runner.Spec{FidelityTo: reference.Dir}).Journal
		at := slices.IndexFunc(j, func(e row.Event) bool { return e.Led != nil })
		if r := rowtest.Derive(t, slices.Delete(slices.Clone(j), at, at+1)); r.Fidelity.Top1.Status == row.Verified || r.Verdict == row.VerdictValid {
			t.Errorf("without a prompt: %s, %s", r.Verdict, r.Fidelity.Top1)
		}
		for _, edited := range []row.Led{{Ranks: []int{1}}, {Agreed: new(64), Trace: j[at].Led.Trace}} {
			other := slices.Clone(j)
			for i := range other {
				if other[i].Led != nil && (i == at || edited.Trace == nil) {
					other[i].Led = &edited
				}
			}
			if r := rowtest.Derive(t, other); r.Fidelity.Top1.Status == row.Verified {
				t.Errorf("with %+v: %s", edited, r.Fidelity.Top1)
			}
		}
		j[at].Led.Trace.Top = j[at].Led.Top
		if r := rowtest.Derive(t, j); r.Fidelity.Top1.Status != row.Void {
			t.Errorf("with its own alternatives as the reference: %s", r.Fidelity.Top1)
		}
	})

	t.Run("a published reference", func(t *testing.T) {
		site, err := publish.Site(t.Context(), []string{reference.Dir}, publish.Options{Out: filepath.Join(t.TempDir(), "site"), NoTexts: true})
		testenv.Check(t, err)
		f := model{}.serve(true).measure(t, runner.Spec{FidelityTo: filepath.Join(site.Dir, site.Rows[0].Folder+".zip")}).Fidelity
		if top1, _ := f.Top1.Get(); top1 != 1 || f.Reference.SHA256 != reference.Fidelity.Reference.SHA256 {
			t.Errorf("got %+v", f)
		}
	})

	t.Run("another vocabulary", func(t *testing.T) {
		other := filepath.Join(t.TempDir(), "other.gguf")
		testenv.Check(t, tinymodel.WriteFile(other, tinymodel.Options{SPM: true}))
		_, err := model{}.serve(true).run(t, runner.Spec{FidelityTo: reference.Dir, Tokenizer: other})
		if err == nil || !strings.Contains(err.Error(), "another vocabulary") {
			t.Errorf("got %v", err)
		}
	})
}

func TestOutputsWithoutAKnownTemplateTellNothing(t *testing.T) {
	t.Parallel()
	other := model{}.serve(false).measure(t, runner.Spec{Domains: true, Repeats: 1, MaxTokens: 24})
	got := model{}.serve(true).measure(t, runner.Spec{FidelityTo: other.Dir}).Is(row.Ended, row.VerdictIncomplete).Has(row.CodeTemplateDiffers, row.Error, "cannot tell")
	if f := got.Fidelity; f.Mode != row.FidelityOutputs || f.Top1.Reason != row.CodeTemplateDiffers {
		t.Errorf("got %+v", f)
	}
	for noise, differs := range map[float64]bool{0: false, 2: true} {
		f := model{noise}.serve(false).measure(t, runner.Spec{FidelityTo: other.Dir}).Is(row.Ended, row.VerdictValid).Has(row.CodeNoLogprobs, row.Warning, "cannot be led").Fidelity
		if first, ok := f.FirstDivergence.Get(); !ok || (first < 24) != differs || f.Top1.Status != row.Unavailable || f.KL.Status != row.Unavailable {
			t.Errorf("noise %g: %+v", noise, f)
		}
	}

	loops := (&standIn{answer: func(request) reply { return reply{text: strings.Repeat(" the old boat", 40)} }}).measure(t, runner.Spec{Domains: true, Repeats: 1, MaxTokens: 128})
	if _, err := (model{}).serve(true).run(t, runner.Spec{FidelityTo: loops.Dir}); err == nil || !strings.Contains(err.Error(), "does not loop") {
		t.Errorf("a row that loops gave %v", err)
	}
}
