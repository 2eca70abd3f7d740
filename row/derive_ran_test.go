package row_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// ranAs derives a made-up row that was asked one thing and read back as another.
func ranAs(t *testing.T, o rowtest.Options, asked row.Options, ran row.Ran, change func(*row.Event)) *row.Row {
	t.Helper()
	o.Depths, o.Repeats = []int{64}, 2
	journal := rowtest.Journal(t, o)
	for i := range journal {
		e := &journal[i]
		if e.Plan != nil {
			e.Plan.Options = asked
		}
		if e.Claim != nil {
			e.Claim.Ran = ran
		}
		if change != nil {
			change(e)
		}
	}
	return rowtest.Derive(t, journal)
}

// told joins the severities and messages of a row's findings with a code.
func told(r *row.Row, code row.Code) string {
	var all []string
	for _, f := range r.Findings {
		if f.Code == code {
			all = append(all, string(f.Severity)+": "+f.Message)
		}
	}
	return strings.Join(all, "\n")
}

func TestWhatWasAskedIsHeldAgainstWhatRan(t *testing.T) {
	all := row.Options{FlashAttention: row.On, KVType: "q8_0", Batch: 256, ThinkLevel: "low", Threads: 2, Slots: 1}
	for _, c := range []struct {
		asked            row.Options
		ran              row.Ran
		mismatch, unread string
	}{
		{all, row.Ran{FlashAttention: row.On, KVType: "q8_0", Batch: 2048, MicroBatch: 256, ThinkLevel: "low", Threads: 2, Slots: 1}, "", ""},
		{row.Options{}, row.Ran{FlashAttention: row.Off, Batch: 512}, "", ""},
		{all, row.Ran{}, "", "warning: these settings could not be read back: flash_attention, kv_type, batch, think_level"},
		{row.Options{FlashAttention: row.On}, row.Ran{FlashAttention: row.Off}, "error: flash_attention was set to on, but the engine ran with off", ""},
		{row.Options{KVType: "q8_0"}, row.Ran{KVType: "q8_0/f16"}, "error: kv_type was set to q8_0, but the engine ran with q8_0/f16", ""},
		{row.Options{Batch: 1024}, row.Ran{Batch: 1024, MicroBatch: 512}, "error: batch was set to 1024, but the engine ran with 512", ""},
		{row.Options{Batch: 4096, ContextTokens: 2048}, row.Ran{Batch: 2048}, "", ""},
		{row.Options{ThinkLevel: "low"}, row.Ran{ThinkLevel: "xhigh"}, "error: think_level was set to low, but the engine ran with xhigh", ""},
		{row.Options{Slots: 4}, row.Ran{Slots: 1}, "warning: 4 slots were asked for, but the engine has 1", ""},
	} {
		r := ranAs(t, rowtest.Options{}, c.asked, c.ran, nil)
		if told(r, row.CodeEnvMismatch) != c.mismatch || told(r, row.CodeSettingUnread) != c.unread || (r.Verdict == row.VerdictVoid) != strings.HasPrefix(c.mismatch, "error") {
			t.Errorf("%+v read back as %+v is %s, with %+v", c.asked, c.ran, r.Verdict, r.Findings)
		}
	}
}

func TestABuildThatLacksWhatTheProcessorHas(t *testing.T) {
	for _, c := range []struct {
		build, want string
		cards       int
	}{
		{"SSE3", "warning: the processor has AVX, AVX2, FMA,", 0},
		{"SSE3", "info: the processor has AVX, AVX2, FMA,", 1},
		{"SSE3 avx AVX2 FMA", "", 0},
		{"", "", 0},
	} {
		r := ranAs(t, rowtest.Options{Cards: c.cards}, row.Options{}, row.Ran{CPUFeatures: strings.Fields(c.build)}, func(e *row.Event) {
			if e.Start != nil {
				e.Start.Host.CPUFeatures = "SSE3 SSSE3 AVX AVX2 FMA BMI2"
			}
		})
		if got := told(r, row.CodeCPUFeaturesUnused); !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("a build with %q on %d cards: %q", c.build, c.cards, got)
		}
	}
}

func TestACardThatWasChosenAndNotUsed(t *testing.T) {
	for _, c := range []struct {
		cards             int
		wanted, onCPU, is bool
	}{{1, true, true, true}, {1, false, true, false}, {1, true, false, false}, {0, true, true, false}} {
		var idle residency.Snapshot
		r := ranAs(t, rowtest.Options{Cards: c.cards}, row.Options{}, row.Ran{}, func(e *row.Event) {
			switch {
			case e.Plan != nil:
				e.Plan.WantsGPU = c.wanted
			case e.Claim != nil && c.onCPU:
				e.Claim.Residency.Verdict = residency.CPU
			case e.Posture != nil && e.Posture.When == row.AtStart:
				idle = e.Posture.Snapshot
			case e.Posture != nil && c.onCPU:
				e.Posture.Snapshot = idle
			}
		})
		if got := told(r, row.CodeGPUUnused); strings.HasPrefix(got, "warning") != c.is {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}

func TestPeakMemoryAndDrafts(t *testing.T) {
	journal := rowtest.Journal(t, rowtest.Options{Cards: 2, Depths: []int{64}, Repeats: 2})
	for _, q := range slices.Concat(rowtest.Requests(journal, row.WorkloadWarmUp), rowtest.Requests(journal, row.WorkloadLadder)) {
		q.Report.DraftsOffered, q.Report.DraftsAccepted = new(20), new(15)
	}
	last := journal[len(journal)-1]
	journal = append(journal, row.Event{At: last.At, Time: last.Time, RAMUse: &row.RAMUse{PeakBytes: 300 << 20}})
	r := rowtest.Derive(t, journal)
	if r.Memory.String() != "RAM 300 MiB, VRAM 5120 MiB" || r.Engine.Drafts.String() != "30 of 40 draft tokens accepted (75%)" {
		t.Errorf("%s; %s", r.Memory, r.Engine.Drafts)
	}
	journal = append(journal, row.Event{Finding: new(row.NewFinding(row.CodeGuardTripped, row.Error, "/state", "too hot"))})
	if m := rowtest.Derive(t, journal).Memory; m.PeakRAM.Status != row.Void || m.PeakVRAM.Status != row.Void {
		t.Errorf("a void row has %+v", m)
	}
}

func TestRepliesThatAreAllCutOffGiveNoAccuracy(t *testing.T) {
	for _, c := range []struct {
		answers string
		finish  row.Finish
		want    row.Status
	}{{"????", row.FinishLength, row.Withheld}, {"????", row.FinishStop, row.Verified}, {"???B", row.FinishLength, row.Verified}} {
		r := ranAs(t, rowtest.Options{Answers: c.answers}, row.Options{}, row.Ran{}, func(e *row.Event) {
			if q := e.Request; q != nil && q.Workload == row.WorkloadTask {
				q.Report.Finish = c.finish
			}
		})
		if r.Tasks[0].Accuracy.Status != c.want || r.Runs[0].FirstAnswer.Status != c.want || r.Groups[0].FirstAnswer.Status != c.want ||
			r.Groups[0].TTFT.Status != row.Verified || (r.Verdict == row.VerdictValid) != (c.want == row.Verified) {
			t.Errorf("%+v is %s, with an accuracy of %s and a first answer of %s", c, r.Verdict, r.Tasks[0].Accuracy, r.Groups[0].FirstAnswer)
		}
	}
}

func TestCalibrationOnPartOfTheAnswersIsNamed(t *testing.T) {
	for drafted, want := range map[int]string{0: "", 3: "warning: task"} {
		r := ranAs(t, rowtest.Options{Answers: "AABA"}, row.Options{}, row.Ran{}, func(e *row.Event) {
			if q := e.Request; q != nil && q.Choice != nil && q.Repeat < drafted {
				q.Choice.Letters = nil
			}
		})
		if got := told(r, row.CodeNoLogprobs); !strings.HasPrefix(got, want) || strings.Contains(got, "only 1 of 4") != (drafted > 0) {
			t.Errorf("with %d drafted: %q", drafted, got)
		}
	}
}

func TestToolsInTheRecount(t *testing.T) {
	const tools = 1000
	for _, c := range []struct {
		name    string
		read    int
		unsent  []string
		prefill row.Status
		told    string
	}{
		{"laid out as JSON, with instructions", tools + 90, nil, row.Verified, ""},
		{"laid out more briefly", tools / 2, nil, row.Verified, ""},
		{"far more than they can take", 3 * tools, nil, row.Withheld, ""},
		{"left out by the template", 0, nil, row.Verified, "too few tokens"},
		{"sent without a setting", tools, []string{"stop"}, row.Verified, "did not reach the engine: stop"},
		{"not sent", 0, []string{"tools"}, row.Void, "its tools did not reach"},
	} {
		r := ranAs(t, rowtest.Options{}, row.Options{}, row.Ran{}, func(e *row.Event) {
			if q := e.Request; q != nil && q.Workload == row.WorkloadLadder {
				q.Replayed, q.Unsent, q.Report.PromptTokens = c.unsent == nil, c.unsent, new(*q.Report.PromptTokens+c.read)
			}
			for i := 1; e.Recount != nil && i < len(e.Recount.Counts); i++ {
				e.Recount.Counts[i].PromptTokens += tools
				e.Recount.Counts[i].PartTokens = tools
			}
		})
		if got := told(r, row.CodeBodyUnsent); r.Runs[0].Prefill.Status != c.prefill || !strings.Contains(got, c.told) || (got == "") != (c.told == "") {
			t.Errorf("tools %s: the prefill is %s, with %+v", c.name, r.Runs[0].Prefill, r.Findings)
		}
	}
}
