package row_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
)

// words gives n random words, which are a token each.
func words(seed uint64, n int) string {
	random, all := rand.New(rand.NewPCG(seed, 2)), tinymodel.Words()
	var text strings.Builder
	for range n {
		text.WriteString(" " + all[random.IntN(len(all))])
	}
	return text.String()
}

// addText puts a text into a journal, ahead of its end, and gives its digest.
func addText(j *row.Journal, body string) identity.Digest {
	digest := identity.Sum([]byte(body))
	at := slices.IndexFunc(*j, func(e row.Event) bool { return e.End != nil })
	*j = slices.Insert(*j, at, row.Event{At: (*j)[at].At, Time: (*j)[at].Time, Text: &row.Text{SHA256: digest, Body: body}})
	return digest
}

func countAgain(t *testing.T, j row.Journal) {
	t.Helper()
	tokenizer, _ := rowtest.Tokenizer(t)
	recount, err := row.CountTokens(t.Context(), j, tokenizer)
	if err != nil {
		t.Fatal(err)
	}
	j[len(j)-1].Recount = recount
}

// asFirstVersion takes from a journal what the first release did not observe of repeats.
func asFirstVersion(j row.Journal) {
	j[0].Start.Rules = 0
	for i := range recountOf(j).Counts {
		c := &recountOf(j).Counts[i]
		c.RepeatedShare, c.CopiedShare, c.SharedTokens = 0, 0, 0
	}
}

func findingsOf(r *row.Row, code row.Code) []row.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f row.Finding) bool { return f.Code != code })
}

func TestWhatIsALoop(t *testing.T) {
	records := func(format string) (text string) {
		for i := range 12 {
			text += fmt.Sprintf(format, i+1, words(uint64(i), 2), 20+7*i)
		}
		return text
	}
	prompt := words(1, 300)
	tokenizer, _ := rowtest.Tokenizer(t)
	for name, c := range map[string]struct {
		kind             row.Workload
		thinking, answer string
		loops            bool
	}{
		"prose":                 {answer: words(2, 256)},
		"short prose":           {answer: words(2, 16)},
		"nothing":               {},
		"JSON":                  {answer: records("  {\n    \"id\": %d,\n    \"name\": \"%s\",\n    \"age\": %d,\n    \"active\": true\n  },\n")},
		"HTML":                  {answer: records("    <tr>\n      <td>%d</td>\n      <td>%s</td>\n      <td>%d</td>\n    </tr>\n")},
		"SQL":                   {answer: records("INSERT INTO customers (id, name, age) VALUES (%d, '%s', %d);\n")},
		"restated reasoning":    {thinking: words(2, 128), answer: words(2, 128)},
		"a quoted sentence":     {answer: words(2, 100) + words(1, 20) + words(3, 136)},
		"an edit of the prompt": {kind: row.WorkloadPrompts, answer: words(1, 256)},
		"one token":             {answer: strings.Repeat(words(2, 1), 256), loops: true},
		"one token, briefly":    {answer: strings.Repeat(words(2, 1), 16), loops: true},
		"three words":           {answer: strings.Repeat(words(2, 3), 11), loops: true},
		"a paragraph":           {answer: strings.Repeat(words(2, 90), 3), loops: true},
		"a late loop":           {answer: words(2, 170) + strings.Repeat(words(3, 5), 17), loops: true},
		"a loop in reasoning":   {thinking: strings.Repeat(words(2, 9), 28), loops: true},
		"a copy of the prompt":  {answer: words(1, 256), loops: true},
	} {
		j := row.Journal{{End: &row.End{}}}
		q := &row.Request{Ask: row.Ask{Workload: c.kind, PromptSHA256: addText(&j, prompt)}, OutputSHA256: addText(&j, c.thinking+c.answer), ThinkingBytes: len(c.thinking)}
		recount, err := row.CountTokens(t.Context(), append(j, row.Event{Request: q}), tokenizer)
		if err != nil {
			t.Fatal(err)
		}
		if got := recount.Counts[0]; (max(got.RepeatedShare, got.CopiedShare) >= row.DefaultThresholds().LoopShare) != c.loops {
			t.Errorf("%s: %g repeated and %g copied", name, got.RepeatedShare, got.CopiedShare)
		}
	}
}

// looping makes every reply loop.
func looping(t *testing.T, o rowtest.Options, edit func(*row.Event)) row.Journal {
	j := rowtest.Journal(t, o)
	for _, e := range slices.Clone(j) {
		if q := e.Request; q != nil && q.MaxTokens > 1 {
			q.OutputSHA256, q.FirstChunkBytes, q.ChunkBytes = addText(&j, strings.Repeat(words(2, 2), q.MaxTokens/2)), len(words(2, 1)), nil
		}
		edit(&e)
	}
	countAgain(t, j)
	return j
}

func withDrafts(e *row.Event) {
	if q := e.Request; q != nil {
		q.Report.DraftsOffered, q.Report.DraftsAccepted = new(40), new(30)
	}
}

func TestALoopCostsTheRateOnlyWhereItFlatters(t *testing.T) {
	o := rowtest.Options{Depths: []int{64}, Repeats: 2, Streams: 2, Cards: 1}
	claim := func(edit func(*row.Claim)) func(*row.Event) {
		return func(e *row.Event) {
			if e.Claim != nil {
				edit(e.Claim)
			}
		}
	}
	for name, edit := range map[string]func(*row.Event){
		"drafts":           withDrafts,
		"uncounted drafts": claim(func(c *row.Claim) { c.WindowTokens = 4 }),
		"cached experts":   claim(func(c *row.Claim) { c.CachesExperts = true }),
	} {
		j := looping(t, o, edit)
		r := rowtest.Derive(t, j)
		for _, s := range []row.Summary{r.Groups[0].Decode, r.Groups[0].DecodeEngine, *r.Groups[1].Throughput, r.Energy.PerOutputToken} {
			wantBar(t, name, s.Figure, row.Withheld, row.CodeOutputLooped)
		}
		if r.Groups[0].Prefill.N != 2 || r.Energy.PerPromptToken.N != 2 || !strings.Contains(findingsOf(r, row.CodeOutputLooped)[0].Cure, "--prompts") {
			t.Errorf("%s: prefill %v, findings %v", name, r.Groups[0].Prefill, r.Findings)
		}
		asFirstVersion(j)
		wantValue(t, name+", not observed", rowtest.Derive(t, j).Groups[0].Decode.Figure, 100, 1e-9)
	}

	r := rowtest.Derive(t, looping(t, o, func(*row.Event) {}))
	notes := findingsOf(r, row.CodeOutputLooped)
	if r.Verdict != row.VerdictValid || r.Energy.Status != row.Verified || len(notes) != len(r.Groups) || notes[0].Severity != row.Info {
		t.Errorf("without drafts: %s, findings %v", r.Verdict, r.Findings)
	}
}

func TestRepeatsAreCountedAgainOnlyWhereTheyWereObserved(t *testing.T) {
	_, model := rowtest.Tokenizer(t)
	for version, ok := range map[int]bool{0: true, row.RulesVersion: false} {
		j := looping(t, rowtest.Options{Depths: []int{64}, Repeats: 1}, withDrafts)
		asFirstVersion(j)
		j[0].Start.Rules = version
		v, err := row.Verify(t.Context(), rowtest.Bundle(t, j), row.VerifyOptions{Model: model})
		if err != nil || v.OK != ok {
			t.Errorf("a journal of version %d without its repeats: %v, %+v", version, err, v)
		}
	}
}

// fromFile makes a row of a prompt file. Its engine reads each prompt in the
// given time, and always counts 0 cached tokens.
func fromFile(t *testing.T, prompts []string, seconds func(i, tokens int) float64) row.Journal {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: len(prompts)})
	tokenizer, _ := rowtest.Tokenizer(t)
	for i, q := range rowtest.Requests(j, row.WorkloadLadder) {
		tokens := tokenizer.Count(prompts[i]) + rowtest.TemplateTokens
		q.Workload, q.Depth, q.PromptSHA256 = row.WorkloadPrompts, 0, addText(&j, prompts[i])
		j[1].Plan.Prompts[i] = q.PromptSHA256
		q.Report.PromptTokens, q.Report.PromptSeconds = &tokens, new(seconds(i, tokens))
		longer := int64(*q.Report.PromptSeconds*1e6) + 500 - q.ChunkGapsUS[0]
		q.ChunkGapsUS[0] += longer
		q.Span.To += time.Duration(longer) * time.Microsecond
	}
	countAgain(t, j)
	return j
}

func TestAPromptSentBeforeUnderDrafts(t *testing.T) {
	j := fromFile(t, []string{words(1, 40), words(2, 40), words(1, 40)}, func(int, int) float64 { return 0.02 })
	if r := rowtest.Derive(t, j); r.Verdict != row.VerdictValid {
		t.Errorf("without drafts: %v", r.Findings)
	}
	for i := range j {
		withDrafts(&j[i])
	}
	r := rowtest.Derive(t, j)
	wantBar(t, "the repeat", r.Runs[2].Decode, row.Withheld, row.CodePromptRepeated)
	if r.Groups[0].Decode.N != 2 || r.Groups[0].TTFT.N != 3 || rowtest.Count(r.Findings, row.CodePromptRepeated) != 1 {
		t.Errorf("group %+v, findings %v", r.Groups[0], r.Findings)
	}
}

func TestShortReplies(t *testing.T) {
	for kind, want := range map[row.Workload]row.Severity{row.WorkloadLadder: row.Warning, row.WorkloadPrompts: row.Info} {
		for limit, findings := range map[int]int{256: 1, 24: 0} {
			j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, OutputTokens: 20})
			for _, q := range rowtest.Requests(j, row.WorkloadLadder) {
				q.Workload, q.MaxTokens, q.Report.Finish = kind, limit, row.FinishStop
			}
			r := rowtest.Derive(t, j)
			short := findingsOf(r, row.CodeOutputShort)
			if r.Verdict != row.VerdictValid || *r.Groups[0].OutputTokens != 20 || len(short) != findings || (findings > 0 && short[0].Severity != want) {
				t.Errorf("%s, 20 of %d tokens: %s, findings %v", kind, limit, r.Verdict, r.Findings)
			}
		}
	}
}

func TestOneShortReplyIsNoReasonToLowerTheLimit(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, OutputTokens: 20})
	q := rowtest.Requests(j, row.WorkloadLadder)[1]
	q.MaxTokens, q.Report.Finish = 256, row.FinishStop
	if short := findingsOf(rowtest.Derive(t, j), row.CodeOutputShort); len(short) != 1 || short[0].Cure == row.CodeOutputShort.Cure() {
		t.Errorf("%+v", short)
	}
}
