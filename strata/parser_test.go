package strata

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

func TestSlotsBoundTheResidentExperts(t *testing.T) {
	const (
		profile = "strata generate: profile p.bin: 24576 ranked pairs, built for 24576 slots\n"
		split   = "strata generate: layer split across 2 GPUs: CUDA0, then CUDA1 (split auto)\n"
	)
	first := func(n int) string {
		return fmt.Sprintf("strata generate: expert cache %d slots, 9.25 GiB of VRAM; policy is\n", n)
	}
	second := func(n int) string {
		return fmt.Sprintf("strata generate: layer split: CUDA1 runs layers 23-47, expert cache %d slots (8.30 GiB), 1 of its 2 profiled pairs\n", n)
	}
	for _, c := range []struct {
		log    string
		want   residency.Verdict
		reason string
	}{
		{profile + first(11631), residency.Partial, "11631 slots for 24576"},
		{profile + first(12000) + first(11631), residency.Partial, "11631 slots for 24576"},
		{split + profile + first(4000) + second(3000), residency.Partial, "7000 slots for 24576"},
		{split + profile + first(12288) + second(12288), residency.Unknown, "24576 slots"},
		{split + profile + first(12288), residency.Unknown, "does not say"},
		{first(19403), residency.Unknown, "19403 slots"},
	} {
		if got := mustRead(t, c.log).Residency(); got.Verdict != c.want || !strings.Contains(got.Reason, c.reason) {
			t.Errorf("%s: %s; want %s: %s, of\n%s", got.Verdict, got.Reason, c.want, c.reason, c.log)
		}
	}
}

func TestStartsAreKeptApart(t *testing.T) {
	start := func(slots, workers int) string {
		return fmt.Sprintf("strata generate: expert cache %d slots, 2.00 GiB of VRAM; policy is\nstrata generate: %d expert-pool workers\nstrata generate: session is up (engine 0.1.36)\n", slots, workers)
	}
	for _, between := range []string{"", summary(1, 9)} {
		starts := mustRead(t, start(100, 3)+between+start(200, 5)).Starts
		if len(starts) != 2 || *starts[0].CacheSlots != 100 || *starts[0].PoolWorkers != 3 || starts[0].CacheBytes != 2*gib || *starts[1].CacheSlots != 200 || *starts[1].PoolWorkers != 5 {
			t.Errorf("%+v", starts)
		}
	}
	both := wholeStart + summary(1, 9) + "[strata] the engine had stopped (exit code 1)\n" + wholeStart + "[strata] the engine is running again\n"
	if log := mustRead(t, both); len(log.Starts) != 2 || log.Residency().Verdict != residency.Whole {
		t.Errorf("a restart in both logs gives %d starts, %+v", len(log.Starts), log.Residency())
	}
}

func TestLaterLines(t *testing.T) {
	out := func(layers string) string {
		return "strata verify: layers " + layers + " have experts out of VRAM (a prompt loan, a shrink or a swap): the doorbell graph runs the windows\n"
	}
	back := func(layers string) string {
		return "strata verify: layers " + layers + " are 100% VRAM resident again: the zero-doorbell graph\n"
	}
	const done = "[strata] done: 256 tokens in 2 s (250.0 tok/s) (length, cancel=False), expert cache 100.0% hit"
	for later, want := range map[string]residency.Verdict{
		out("[0, 48)") + back("[0, 48)"):                                             residency.Whole,
		out("[0, 48)") + back("[0, 48)") + out("[0, 48)"):                            residency.Partial,
		out("[0, 24)") + out("[24, 48)") + back("[0, 24)"):                           residency.Partial,
		"strata generate: expert arena: 9.10 GiB of experts handed back to the OS\n": residency.Whole,
		done + "\n": residency.Whole,
		done + " (+12.0% of the routed experts over PCIe)\n":                residency.Partial,
		summary(1, 9) + done + " (+0.2% of the routed experts over PCIe)\n": residency.Partial,
	} {
		log := mustRead(t, wholeStart+later)
		if got := log.Residency(); got.Verdict != want || len(log.Starts) != 1 || log.Starts[0].ArenaPages != PagesSkipped {
			t.Errorf("after %s: %+v, %+v", later, got, log.Starts)
		}
	}
}

func TestEveryDeathIsReportedOnce(t *testing.T) {
	for _, line := range []string{
		"the engine said nothing for 300 s during the request",
		"the engine made no progress for 90 s. The next request starts the engine again. Its log: a.log",
		"replica 1 had stopped; starting it again",
	} {
		log := mustRead(t, "[strata] "+line+"\n[strata] the engine had stopped (exit code -9); starting it again\n")
		if deaths := withCode(log.Inspect(InspectOptions{}).Findings, row.CodeEngineRestarted); len(deaths) != 1 || !strings.Contains(deaths[0].Message, line) {
			t.Errorf("%s: %v", line, deaths)
		}
	}
}

func TestTheLegsOfABatchedRequestAreJoined(t *testing.T) {
	leg := func(prompt, reused, generated int) string {
		return fmt.Sprintf("strata serve: prompt %d tokens = %d reused + %d read in 9 ms (1.0 tok/s), %d generated in 9 ms (1.0 tok/s), drafts accepted 0 of 0, 1 checkpoints\n", prompt, reused, prompt-reused, generated)
	}
	enter := func(slot, prompt, reused int) string {
		return fmt.Sprintf("strata batch: slot %d takes %d tokens (copied in 1.0 ms)\n", slot, prompt) + leg(prompt, reused, 1)
	}
	const (
		idle  = "strata batch: 407 windows, avg 1.91 rows, 33.74 ms/window = run 31.87; per layer-window: PCIe 0.42; 46.5 rows/s over 16754 ms of wall time\n"
		gives = "strata batch: slot 1 gave back 2375 tokens of this conversation (all it holds) in 1.0 ms\n"
		done  = "[strata] done: 406 tokens in 19 s (24.2 tok/s) (stop, cancel=False)\n"
	)
	two := leg(1000, 0, 1) + enter(0, 1001, 1000) + enter(1, 2000, 0)
	for _, c := range []struct{ name, log, want string }{
		{"one moves out again", two + idle + gives + leg(2376, 2375, 124), "1000-0+406 2000-0+500"},
		{"with the server's output", two + done + idle + gives + leg(2376, 2375, 124) + done, "1000-0+406 2000-0+500"},
		{"both end in their slots", two + idle, "1000-0+2? 2000-0+1?"},
		{"slots that draft", two + "strata batch: slot 0: 3 of 9 MTP proposals accepted\n" + idle + gives + leg(2376, 2375, 124), "1000-0+2? 2000-0+500"},
		{"a next turn is a request", two + idle + gives + leg(2420, 2375, 7), "1000-0+406 2000-0+376 2420-2375+7"},
		{"a round that the server did not take", leg(1000, 0, 9) + enter(0, 1007, 1006), "1000-0+8?"},
		{"an earlier request is not one", leg(1000, 0, 9) + enter(0, 1005, 0), "1000-0+9 1005-0+1?"},
		{"no batch", leg(1000, 0, 1) + leg(1001, 1000, 1), "1000-0+1 1001-1000+1"},
	} {
		var got []string
		for _, q := range mustRead(t, c.log).Requests {
			got = append(got, fmt.Sprintf("%d-%d+%d%s", orZero(q.PromptTokens), orZero(q.Reused), q.Generated, map[bool]string{true: "?"}[q.AtLeast]))
			if q.Batched == (q.DecodeRate != nil) {
				t.Errorf("%s: %+v", c.name, q)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: %s; want %s", c.name, got, c.want)
		}
	}
}

func TestPatternsMatchAsExpressionsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a ", "1", "23", ",456", ", ", ".5", " b", " c", "x"}
	for _, pattern := range []string{"a # b", "a *, # b", "*, # c", "# b*, # b* c"} {
		wildcards := strings.NewReplacer("#", `(\d+(?:,\d{3})*(?:\.\d+)?)`, "*", ".*?")
		expression, matches := regexp.MustCompile("^"+wildcards.Replace(pattern)), 0
		for range 20_000 {
			text := []string{"", "a ", "1 b, 1 b"}[random.IntN(3)]
			for range random.IntN(6) {
				text += pieces[random.IntN(len(pieces))]
			}
			var c captured
			found := expression.FindString(text)
			if ok := c.match(text, pattern); ok != (found != "") || (ok && c.rest != text[len(found):]) {
				t.Fatalf("%q on %q: %t, %q; want %q matched", pattern, text, ok, c.rest, found)
			} else if ok {
				matches++
			}
		}
		if matches == 0 {
			t.Errorf("%q never matched", pattern)
		}
	}
}

func BenchmarkReadCraftedLog(b *testing.B) {
	for name, line := range map[string]string{
		"near misses": "strata serve: prompt 1 tokens = 1 reused + " + strings.Repeat(" read in 1 ms , 1 ", 3000),
		"digits":      "strata generate: " + strings.Repeat("1", 60_000),
		"commas":      "strata serve: prompt 1 tokens = 1 reused + 1 read in 1 ms " + strings.Repeat(", 1", 20_000),
		"short lines": "strata generate: 1 x",
		"slots":       "strata batch: slot 1 takes 1 tokens",
	} {
		text := strings.Repeat(line+"\n", maxLogBytes/(len(line)+1))
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := ReadLog(strings.NewReader(text)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
