package strata

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// wholeStart has the sizes of the IQ3_S model.
const wholeStart = `strata generate: PCIe probe: 28.3 GB/s host->device -> pcie_frac 0.55 (default 0.55)
strata generate: 1466 MiB of weights loaded from /packs/iq3_s
strata generate: 300 native projection matrices, 2018.88 MiB of weights
strata generate: profile C:\data\expert-profile.bin: 24576 ranked pairs, built for 24576 slots
strata generate: experimental native Q5_K head, 521472000 bytes
strata generate: expert arena read through the file cache
strata generate: expert arena: cudaHostRegister PORTABLE ok; large pages skipped (STRATA_NO_LARGEPAGES); using 4 KB pages
strata generate: expert cache 24576 slots, 46.84 GiB of VRAM; policy is
strata generate: 15 expert-pool workers + the host thread
strata generate: session is up (engine 0.1.39)
strata generate: token graph hit path: 24576 resident experts, decided on the device
strata serve: the prompt path borrows 2161 CUDA0 cache slots (4.1 GiB)
strata verify: window up to 6 tokens, 74.7 MiB of device buffers (100% VRAM resident: zero-doorbell graph)
`

func summary(accepted int, rate float64) string {
	return fmt.Sprintf("strata serve: prompt 4038 tokens = 0 reused + 4038 read in 900 ms (4486.7 tok/s), 256 generated in 1000 ms (%.1f tok/s), drafts accepted %d of 244, 1 checkpoints\n", rate, accepted)
}

func mustRead(t *testing.T, text string) *Log {
	t.Helper()
	log, err := ReadLog(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return log
}

func sample(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(testenv.Sample(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func withCode(findings []row.Finding, code row.Code) (list []row.Finding) {
	for _, f := range findings {
		if f.Code == code {
			list = append(list, f)
		}
	}
	return list
}

func TestVerdicts(t *testing.T) {
	run := summary(163, 256)
	partial := strings.Replace(wholeStart, "24576 resident", "7783 resident", 1)
	hit := "strata serve: decode expert cache hit rate: "
	const whole, part, unknown = residency.Whole, residency.Partial, residency.Unknown
	for _, c := range []struct {
		name, log        string
		want             residency.Verdict
		starts, requests int
	}{
		{"no hit-rate line is no miss", wholeStart + run, whole, 1, 1},
		{"every lookup hit", wholeStart + run + hit + "100.0% (9 hits / 9 lookups)\n", whole, 1, 1},
		{"a miss that rounds away", wholeStart + run + hit + "100.0% (170879 hits / 170880 lookups)\n" + run, part, 1, 2},
		{"a PCIe share", wholeStart + run + hit + "100.0% (9 hits / 9 lookups); 1 more read by the GPU over PCIe or from another GPU (0.0% of all 9000 routed)\n", part, 1, 1},
		{"experts left", wholeStart + "strata verify: 3 layers have experts out of VRAM\n", part, 1, 0},
		{"too few slots and no lookups", partial + run, part, 1, 1},
		{"a second card without the graph", wholeStart + "strata verify: window up to 6 tokens, 74.7 MiB of device buffers\n", unknown, 1, 0},
		{"cut before the suffix", strings.TrimSuffix(wholeStart, "zero-doorbell graph)\n"), unknown, 1, 0},
		{"cut before the window", wholeStart[:strings.Index(wholeStart, "strata verify")], unknown, 1, 0},
		{"no total", strings.Replace(wholeStart, "ranked pairs", "", 1), unknown, 1, 0},
		{"requests alone", run + run, unknown, 1, 2},
		{"the last start counts", partial + run + hit + "50.0% (1 hits / 2 lookups)\n" + wholeStart + run, whole, 2, 2},
		{"also when it is worse", wholeStart + run + partial, part, 2, 1},
		{"a start that has just begun", wholeStart + run + wholeStart[:90], unknown, 2, 1},
		{"a failed start before", wholeStart[:strings.Index(wholeStart, "strata generate: expert cache")] + partial, part, 2, 0},
		{"announced starts", strings.Repeat("[strata] 2026-10-09 05:49:13 engine started: strata --serve\n"+wholeStart, 3), whole, 3, 0},
		{"a summary cut in its drafts", wholeStart + strings.TrimSuffix(run, "4, 1 checkpoints\n"), whole, 1, 0},
		{"a whole last line without its end", wholeStart + strings.TrimSuffix(run, "\n"), whole, 1, 1},
		{"both logs in one file", wholeStart + strings.Repeat("[strata] done: 256 tokens in 2 s (250.0 tok/s) (length, cancel=False)\n"+run, 2), whole, 1, 2},
		{"NULs and a huge line", wholeStart + "\x00\x00\xff\n" + strings.Repeat("x", 1<<17) + "\n" + run, whole, 1, 1},
		{"nothing", "", unknown, 0, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			log := mustRead(t, c.log)
			if got := log.Residency(); got.Verdict != c.want || len(log.Starts) != c.starts || len(log.Requests) != c.requests {
				t.Errorf("%s (%s), %d starts, %d requests; want %s, %d, %d", got.Verdict, got.Reason, len(log.Starts), len(log.Requests), c.want, c.starts, c.requests)
			}
		})
	}
}

func TestSpellingsOfOneLog(t *testing.T) {
	text := wholeStart + summary(163, 256)
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	want := mustRead(t, text)
	for name, other := range map[string]string{
		"CRLF":       strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":     string(wide),
		"separators": strings.NewReplacer("24576", "24,576", "4038", "4,038", "2018.88", "2,018.88").Replace(text),
		"noise":      "..F" + strings.ReplaceAll(text, "\nstrata", "\nOct 07 07:38:15 box strata[7]: strata"),
	} {
		if diff := cmp.Diff(want, mustRead(t, other)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestPublishedLogs(t *testing.T) {
	for name, want := range map[string]string{
		"whole-rtxpro6000.engine.log":       "whole 24576/24576: 131072-0+2 131105-131065+22 17-0+2 131105-0+22",
		"partial-2x4060ti.engine.log":       "partial 7783/24576: 19-0+2 4096-0+256 4096-0+256 4096-0+256",
		"partial-2x4060ti.server.log":       "partial ?/?: ?-?+2 4096-?+256 4096-?+256 4096-?+256",
		"partial-windows-5070ti.engine.log": "partial 4101/24576: 19-0+2 4096-0+256 4096-0+256 4096-0+256 32768-0+256",
		"amd-rx6700xt.metrics-records.log":  "partial ?/?: 19-0+2 4096-0+256 4096-0+256 4096-0+256 32768-0+256",
	} {
		show := func(n *int) string {
			if n == nil {
				return "?"
			}
			return fmt.Sprint(*n)
		}
		in := mustRead(t, sample(t, "strata/"+name)).Inspect(InspectOptions{TokensPerSecond: 2084, RoundsPerSecond: 347.3})
		got := fmt.Sprintf("%s %s/%s:", in.Residency.Verdict, show(in.Residency.Resident), show(in.Residency.Total))
		for _, q := range in.Requests {
			got += fmt.Sprintf(" %s-%s+%d", show(q.PromptTokens), show(q.Reused), q.Generated)
			if undefined := q.Generated == 2 || q.Source == FromServer; (q.TokensPerRound == nil) != undefined {
				t.Errorf("%s, line %d: tokens per round is %v", name, q.Line, q.TokensPerRound)
			}
		}
		if got != want || len(in.Starts) != 1 || row.HasError(in.Findings) {
			t.Errorf("%s: %s in %d starts, with %v; want %s", name, got, len(in.Starts), in.Findings, want)
		}
	}
}

func TestServerTestsLog(t *testing.T) {
	in := mustRead(t, sample(t, "rows/strata-server-tests.log")).Inspect(InspectOptions{TokensPerSecond: 2084})
	above, deaths := withCode(in.Findings, row.CodeAboveCeiling), withCode(in.Findings, row.CodeEngineRestarted)
	// Four deaths are in mid-request, and one is found between requests.
	if len(in.Requests) != 281 || len(above) != 149 || len(deaths) != 5 || in.Residency.Verdict != residency.Unknown {
		t.Errorf("%d requests, %d above the ceiling, %d deaths, %s", len(in.Requests), len(above), len(deaths), in.Residency.Verdict)
	}
}

func TestReferenceCeilings(t *testing.T) {
	var reference struct {
		Runs []struct {
			PerRound float64 `json:"tokens_per_round_derived"`
			Round    float64 `json:"void_above_tpr_x_ceiling"`
			Window   float64 `json:"void_above_window_x_ceiling"`
		}
	}
	if err := json.Unmarshal([]byte(sample(t, "rows/strata-row.json")), &reference); err != nil || len(reference.Runs) != 9 {
		t.Fatal(err, reference)
	}
	text := wholeStart
	for _, rounds := range []int{93, 98, 91, 109, 105, 96, 118, 107, 106} {
		text += summary(256-rounds, 200)
	}
	log := mustRead(t, text)
	const bandwidth = 1792e9 // of an RTX PRO 6000
	for i, got := range log.Inspect(InspectOptions{RoundsPerSecond: bandwidth / float64(log.Starts[0].bytesPerRound())}).Requests {
		want := reference.Runs[i]
		for _, pair := range [][2]float64{{*got.TokensPerRound, want.PerRound}, {*got.RoundCeiling, want.Round}, {*got.WindowCeiling, want.Window}} {
			if math.Abs(pair[0]/pair[1]-1) > 0.002 {
				t.Errorf("run %d: %g, want %g", i+1, pair[0], pair[1])
			}
		}
	}
}

func TestBothCeilings(t *testing.T) {
	// With 256 of 256 accepted, tokens per round is undefined, and only the window of 6 limits the rate.
	log := mustRead(t, wholeStart+summary(128, 199)+summary(128, 201)+summary(256, 599)+summary(256, 601))
	var paths []string
	for _, f := range withCode(log.Inspect(InspectOptions{RoundsPerSecond: 100}).Findings, row.CodeAboveCeiling) {
		paths = append(paths, f.Path)
	}
	if diff := cmp.Diff([]string{"/requests/1", "/requests/3"}, paths); diff != "" {
		t.Error(diff)
	}
}

func TestLogLimits(t *testing.T) {
	for name, text := range map[string]string{
		"bytes":    strings.Repeat("x", maxLogBytes+1),
		"requests": strings.Repeat("[strata] done: 1 tokens in 0 s (1.0 tok/s)\n", maxRequests+1),
		"starts":   strings.Repeat("strata generate: session is up\n", maxStarts+1),
		"deaths":   strings.Repeat("[strata] the engine stopped unexpectedly\n", maxStarts+1),
	} {
		if _, err := ReadLog(strings.NewReader(text)); !errors.Is(err, errLogLimit) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzReadLog(f *testing.F) {
	f.Add(wholeStart + summary(3, 9) + "strata serve: decode expert cache hit rate: 5% (1 hits / 20 lookups); 2 more read by the GPU (9% of all 22 routed)\n")
	f.Add("..[strata] reading the prompt: 4,089 of 4,096 tokens\r\n[strata] done: 2 tokens in 0 s (25.4 tok/s) (stop, cancel=False), expert cache 39.2% hit")
	f.Add("[strata] the engine stopped unexpectedly \x1b[2J\n[strata] the engine is running again\n")
	f.Add(`done a {"engine": {"output_tokens": 2, "hit_rate": 0.6, "drafts_accepted": -1, "decode_tok_s": 1e308}}`)
	f.Fuzz(func(t *testing.T, text string) {
		log, err := ReadLog(strings.NewReader(text))
		if err != nil {
			return
		}
		in := log.Inspect(InspectOptions{TokensPerSecond: 100, RoundsPerSecond: 10})
		if _, err := json.Marshal(in); err != nil {
			t.Error(err)
		}
		if in.Residency.Verdict == residency.Whole && *in.Residency.Resident != *in.Residency.Total {
			t.Errorf("whole: %+v", in.Residency)
		}
		for _, f := range in.Findings {
			if strings.Contains(f.Message, "\x1b") {
				t.Errorf("an escape in %q", f.Message)
			}
		}
	})
}

func BenchmarkReadLog(b *testing.B) {
	text := wholeStart + strings.Repeat(summary(163, 256), 10_000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := ReadLog(strings.NewReader(text)); err != nil {
			b.Fatal(err)
		}
	}
}
