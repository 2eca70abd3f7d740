package report_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/report"
)

func entry(t testing.TB, journal row.Journal) report.Entry {
	return report.Entry{Row: rowtest.Derive(t, journal), Journal: journal}
}

func render(t testing.TB, entries ...report.Entry) string {
	t.Helper()
	var page bytes.Buffer
	if err := report.Write(&page, entries...); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

// words gives what a page says, without its markup.
func words(page string) string {
	_, body, _ := strings.Cut(page, "<body>")
	return html.UnescapeString(strings.Join(strings.Fields(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(body, " ")), " "))
}

func with(journal row.Journal, e row.Event) row.Journal {
	last := journal[len(journal)-1]
	e.At, e.Time = last.At, last.Time
	return append(slices.Clip(journal), e)
}

func full(t testing.TB) row.Journal {
	return rowtest.Journal(t, rowtest.Options{Label: "two cards", Depths: []int{64, 256, 1024}, Repeats: 2, Cards: 2, Streams: 2, Answers: "AABA?AAC", Confidence: 0.85})
}

func plain(t testing.TB) row.Journal {
	return rowtest.Journal(t, rowtest.Options{DecodeRate: 123.4, Repeats: 2, NotSimulated: true})
}

func cached(t testing.TB) row.Journal {
	journal := plain(t)
	for _, q := range rowtest.Requests(journal, row.WorkloadLadder)[:2] {
		q.Report.CachedTokens = new(70)
	}
	return journal
}

func uncounted(t testing.TB) row.Journal {
	journal := plain(t)
	return journal[:len(journal)-1]
}

func voided(t testing.TB) row.Journal {
	return with(plain(t), row.Event{Pins: &row.Pins{When: row.AtClose, Files: []identity.Pin{{Path: "/opt/engine/serve", SHA256: identity.Sum(nil)}}}})
}

func refused(t testing.TB) row.Journal {
	why := row.NewFinding(row.CodeCardLocked, row.Error, "", "another row holds the card")
	return with(with(plain(t)[:2], row.Event{Finding: &why}), row.Event{End: &row.End{State: row.Refused, LastPhase: row.PhasePreflight}})
}

func imported(t testing.TB) row.Journal {
	return with(plain(t), row.Event{Imported: &row.Imported{Origin: row.Origin{Format: "other", File: "source.json"}}})
}

func TestWhatAReportSays(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		journal   row.Journal
		says, not []string
	}{
		"full": {full(t), []string{"SIMULATED", "two cards", "valid", "Decode (tg) prompts of 64 tokens, simulated 100.0 tok/s", "Timed by benchrow, as a client Prompts generated, digest ", "Runs on GPU",
			"✓ Engine and model files are hashed", "– An IP filter drops all other traffic (not proved)", "✓ Tokens were recounted", "✓ Energy was metered", "Decode speed against prompt length", "concurrency x2",
			"Power over time", "decode window", "Memory per GPU GPU 0", "GPU 1", "Reliability of letters", "5 of 7 right", "answers-unparsed", row.CodeAnswersUnparsed.Cure()}, []string{"NaN", "%!"}},
		"no GPU":    {plain(t), []string{"123.4 tok/s", "unavailable no-meter", "No meter was read", "✓ The model is on the CPU", "Findings None."}, []string{"SIMULATED", "Memory per GPU", "Accuracy", "Power over time"}},
		"cached":    {cached(t), []string{"Prefill (pp) prompts of 64 tokens void prompt-cached", "✕ Prompts were read whole, from no cache (failed)", "prompt-cached × 2", "no verified run"}, nil},
		"uncounted": {uncounted(t), []string{"incomplete", "withheld count-unverified", "– Tokens were recounted (not proved)", "there is no chart"}, []string{"123.4", "tok/s"}},
		"void":      {voided(t), []string{"no figure stands", "void pin-mismatch", "✕ Engine and model files are hashed (failed)", row.CodePinMismatch.Cure()}, []string{"123.4", "tok/s"}},
		"refused":   {refused(t), []string{"refused during preflight", "another row holds the card", row.CodeCardLocked.Cure()}, []string{"✓", "Decode (tg)", "Speed"}},
		"aborted":   {plain(t)[:20], []string{"aborted during", "✕ The row ran to its end", "void interrupted"}, []string{"tok/s", "✓ Engine", "✓ The engine had no network"}},
		"imported":  {imported(t), []string{"imported from another format", "withheld imported", "These figures were measured (not proved)"}, []string{"✓", "tok/s", "Timed by"}},
	} {
		text := words(render(t, entry(t, c.journal)))
		for _, want := range c.says {
			if !strings.Contains(text, want) {
				t.Errorf("%s: the report lacks %q", name, want)
			}
		}
		for _, unwanted := range c.not {
			if strings.Contains(text, unwanted) {
				t.Errorf("%s: the report has %q", name, unwanted)
			}
		}
	}
}

func TestAValueThatIsNotVerifiedIsNeverShown(t *testing.T) {
	t.Parallel()
	e := entry(t, plain(t))
	data, _ := json.Marshal(e.Row)
	e.Row = new(row.Row)
	if err := json.Unmarshal(bytes.ReplaceAll(data, []byte(`"status":"verified"`), []byte(`"status":"withheld"`)), e.Row); err != nil {
		t.Fatal(err)
	}
	if page := render(t, e); strings.Contains(page, "123.4") {
		t.Error("a withheld figure's value is shown")
	}
}

func TestOverview(t *testing.T) {
	t.Parallel()
	entries := []report.Entry{entry(t, plain(t)), entry(t, refused(t)), entry(t, uncounted(t))}
	page := render(t, entries...)
	if text := words(page); !strings.HasPrefix(text, "3 benchmark rows 1 valid, 1 incomplete, 1 void") || !strings.Contains(text, "refused: card-locked") {
		t.Errorf("the page opens with %.400s", text)
	}
	if !strings.Contains(page, `href="#row-3"`) || strings.Count(page, `id="row-3"`) != 1 {
		t.Error("the overview does not lead to the third row")
	}
	if page != render(t, entries...) {
		t.Error("the same rows gave another page")
	}
	if report.Write(new(bytes.Buffer)) == nil || report.Write(new(bytes.Buffer), report.Entry{}) == nil {
		t.Error("a report of no row gave no error")
	}
}

func TestALongTraceIsThinnedAndKeepsItsPeakAndGap(t *testing.T) {
	t.Parallel()
	samples := make([]energy.Sample, 100_000)
	for i := range samples {
		samples[i] = energy.Sample{At: time.Duration(i) * 100 * time.Millisecond, Reading: energy.Reading{Source: "a", Watts: new(100 + float64(i%7))}}
	}
	samples[31_337].Watts, samples[70_001].Watts = new(900.0), nil
	page := render(t, report.Entry{Row: &row.Row{Energy: row.Energy{Sources: []energy.Source{{ID: "a"}}}}, Journal: row.Journal{{Samples: samples}}})
	path := regexp.MustCompile(` d="([^"]*)"`).FindStringSubmatch(page)[1]
	if len(page) > 40_000 || !strings.Contains(path, "L31.34 10.0") || strings.Count(path, "M") != 2 || !strings.Contains(page, "minutes since") {
		t.Errorf("the page has %d bytes, and its trace %d strokes: %.200s", len(page), strings.Count(path, "M"), path)
	}
}

func TestACounterIsDrawnAsPower(t *testing.T) {
	t.Parallel()
	var samples []energy.Sample
	for i, joules := range []float64{20, 60, 0, 40} { // 40 W, through a wrap at 100 J
		samples = append(samples, energy.Sample{At: time.Duration(i) * time.Second, Reading: energy.Reading{Source: "a", CounterJoules: &joules}})
	}
	page := render(t, report.Entry{Row: &row.Row{Energy: row.Energy{Sources: []energy.Source{{ID: "a", WrapJoules: 100}}}}, Journal: row.Journal{{Samples: samples}}})
	if want := `d="M33.33 20.0h0L66.67 20.0L100.00 20.0"`; !strings.Contains(page, want) {
		t.Errorf("the trace is %s, not %s", regexp.MustCompile(` d="[^"]*"`).FindString(page), want)
	}
}

func TestViewAndLoad(t *testing.T) {
	t.Parallel()
	dir := rowtest.Bundle(t, plain(t), report.View())
	entries, err := report.Load(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(dir, report.File)
	if sealed, _ := os.ReadFile(file); string(sealed) != render(t, entries...) {
		t.Error("the bundle's report is not that of its row")
	}
	if _, err := report.Load(t.Context(), filepath.Join(dir, row.RowFile)); err == nil {
		t.Error("a lone row was loaded")
	}
	if err := os.WriteFile(file, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := report.Load(t.Context(), dir); !errors.Is(err, row.ErrInconsistent) {
		t.Errorf("a changed bundle gave %v", err)
	}
}
