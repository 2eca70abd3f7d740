package report_test

import (
	"encoding/xml"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/report"
)

func verified(v float64, unit row.Unit) row.Figure {
	return row.Figure{Status: row.Verified, Value: &v, Unit: unit}
}

// contest gives three launches each of three configurations, of which the slowest ran on a busy host.
func contest(t testing.TB) (entries []report.Entry) {
	for n := range 9 {
		k := n % 3
		e := entry(t, rowtest.Journal(t, rowtest.Options{
			ID: fmt.Sprint("r", n), Label: []string{"slow", "middle", "fast <b>&"}[k], DecodeRate: []float64{50, 75, 100}[k] + float64(n)/10,
			Depths: []int{64, 256}, Repeats: 2, OutputTokens: 16, Answers: []string{"AAAA", "AAAB", "AABB"}[k],
			Traffic: &rowtest.Queue{Slots: 1 + k, TrafficPlan: row.TrafficPlan{
				Loads: []row.TrafficLoad{{Users: 1}, {Users: 4}}, DurationSeconds: 2, Depths: []int{32}, MostRequests: 100, SLO: row.SLO{TTFTSeconds: 1, Attainment: 0.9},
			}},
		}))
		r := e.Row
		r.Started, r.Model.WeightsBytes, r.Kind = r.Started.Add(time.Duration(n)*time.Minute), int64(3-k)<<30, []string{"ollama", "llamacpp", "strata"}[k]
		r.Engine.Options.Slots, r.Sessions = 1, []row.Session{{Depth: 512}}
		for turn := range 4 {
			r.Sessions[0].Turns = append(r.Sessions[0].Turns, row.Turn{TTFT: verified(float64(3-k)/float64(1+turn*k*4), row.Seconds), Decode: verified(50*float64(k+1), row.TokensPerSecond)})
		}
		if k == 0 {
			r.Findings = append(r.Findings, row.NewFinding(row.CodeHostBusy, row.Warning, "", "the host was busy"))
			r.Sessions[0].Turns[2].TTFT = row.Figure{Status: row.Withheld, Value: new(987.0)}
		}
		entries = append(entries, e)
	}
	return entries
}

// saved gives the files behind a page's download links, which must be whole XML, by their names.
func saved(t *testing.T, page string) map[string]string {
	files := map[string]string{}
	for _, link := range regexp.MustCompile(`download="([^"]*)" href="data:image/svg(?:\+|&#43;)xml,([^"]*)"`).FindAllStringSubmatch(page, -1) {
		file, err := url.PathUnescape(html.UnescapeString(link[2]))
		testenv.Check(t, err)
		if err := xml.Unmarshal([]byte(file), new(struct{})); err != nil || strings.Contains(file, "NaN") || strings.Contains(file, "<script") {
			t.Errorf("%s is no clean picture: %v", link[1], err)
		}
		files[link[1]] = file
	}
	return files
}

func TestSeveralRowsOpenWithTheFinding(t *testing.T) {
	t.Parallel()
	page := render(t, contest(t)...)
	if opening, _, _ := strings.Cut(words(page), "Configuration"); !strings.Contains(opening, "fast <b>&") || strings.Contains(page, "fast <b>") {
		t.Errorf("the page opens with %s", opening)
	}
	files := saved(t, page)
	for name, want := range map[string]string{
		"decode-speed-tg":                       `<rect class="c0" x="0.00%" y="2" width="9`,
		"prefill-speed-pp":                      "3. slow",
		"decode-speed-tg-against-prompt-length": "1. fast &lt;b&gt;&amp; at 256: 100.",
		"accuracy-against-speed":                "3. slow at 50.3",
		"wait-for-the-first-token-against-load": "users at once",
		"wait-for-the-first-token-by-turn":      "1 point not verified",
		"effect-on-decode-speed-tg":             "100%</tspan>",
	} {
		if file := files[name+".svg"]; !strings.Contains(file, want) || !strings.Contains(file, "SIMULATED") || !strings.Contains(file, "busy host") || strings.Contains(file, ": 987") {
			t.Errorf("%s.svg lacks %q or a warning, or shows a withheld value: %s", name, want, file)
		}
	}
}

func TestTooManyRowsAreListedAndNotRanked(t *testing.T) {
	t.Parallel()
	var links []report.Link
	one := entry(t, plain(t)).Row
	for n := range 49 {
		r := *one
		r.ID, r.Label = fmt.Sprint("row-", n), fmt.Sprint("number ", n)
		links = append(links, report.Link{Row: &r})
	}
	var page strings.Builder
	testenv.Check(t, report.WriteIndex(&page, links...))
	if text := words(page.String()); !strings.Contains(text, "All 49 rows are listed, but not ranked") || !strings.Contains(text, "number 48") {
		t.Errorf("the page says %.400s", text)
	}
}

func TestAnEntryWithoutItsJournalGivesTheSamePage(t *testing.T) {
	t.Parallel()
	whole := entry(t, rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1, Cards: 1}))
	light := report.NewEntry(whole.Row, whole.Journal)
	if page := render(t, light); light.Journal != nil || page != render(t, whole) || !strings.Contains(page, "Power over time") {
		t.Errorf("it holds %d events, and its page says %.400s", len(light.Journal), words(page))
	}
}
