package check

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/row"
)

// WriteMarkdown writes a summary for a pull request. All that comes from a row or a path stands in
// code spans, in which a forge makes no link, mention or markup.
func WriteMarkdown(w io.Writer, results []Result) error {
	var body strings.Builder
	passed := 0
	for _, r := range results {
		outcome := "Failed"
		if r.OK {
			outcome, passed = "Passed", passed+1
		}
		fmt.Fprintf(&body, "\n### %s: %s\n\n", outcome, span(r.Path))
		r.writeFacts(&body)
		r.writeFigures(&body)
	}
	_, err := fmt.Fprintf(w, "## %d of %d passed\n%s\nVerifying shows that a row follows from its evidence, not that its publisher was honest.\n", passed, len(results), &body)
	return err
}

func (r Result) writeFacts(w io.Writer) {
	item := func(shown bool, words string, texts ...string) {
		if !shown {
			return
		}
		for i, text := range texts {
			words += []string{": ", ", "}[min(i, 1)] + span(text)
		}
		fmt.Fprintln(w, "-", words)
	}
	item(r.Error != "", "**Unreadable**", r.Error)
	item(r.TooNew, "**Too new** for this release of benchrow, so it was not checked")
	item(r.Error == "" && !r.TooNew && !r.Consistent, "**Inconsistent**, so none of its figures can be trusted")
	item(r.BadSignature, "**The signature failed**")
	item(r.Consistent && !r.OK && !r.BadSignature && len(r.Unmet) == 0, "**Not valid**")
	item(r.Simulated, "**Simulated**, so its figures describe no real machine")
	for _, u := range r.Unmet[:min(len(r.Unmet), mostListed)] {
		item(true, "**Does not meet** "+span(u.Demand), u.Reason)
	}
	item(len(r.Unmet) > mostListed, fmt.Sprintf("%d more demands are not met", len(r.Unmet)-mostListed))
	item(r.Format != "", "Audited only, as", string(r.Format))
	item(r.Verdict != "" && r.ID == "", "Stated verdict, without a journal", string(r.Verdict))
	if r.ID != "" {
		item(true, "Verdict", string(r.Verdict))
		item(r.VerdictToday != "", "Under today's rules", string(r.VerdictToday))
		item(true, "Engine", r.Engine.Kind+" "+r.Engine.Version)
		item(true, "Model", r.Model.Name+" "+r.Model.Quantization)
		item(len(r.Hardware) > 0, "Hardware", r.Hardware[:min(len(r.Hardware), mostListed)]...)
	}
	if r.Suite != nil {
		item(true, "Suite", r.Suite.String())
		for _, gap := range r.Suite.LeftOut {
			item(true, "Left out", gap.Part, gap.Reason)
		}
	}
	item(r.Signer != "", "Signed by", r.Signer)
	unproved, _, findings := present.Unproved(slices.Concat(r.Findings, r.FindingsToday, r.RowFindings))
	item(unproved != "", present.NotLaunched+": "+unproved)
	var codes []row.Code
	for _, severity := range []row.Severity{row.Error, row.Warning} {
		for _, f := range findings {
			if f.Severity == severity && !slices.Contains(codes, f.Code) {
				codes = append(codes, f.Code)
				item(len(codes) <= mostListed, string(severity)+" "+span(string(f.Code)), f.Message)
			}
		}
	}
	item(len(codes) > mostListed, fmt.Sprintf("%d more kinds of finding", len(codes)-mostListed))
}

// mostListed keeps one row from filling a comment.
const mostListed = 16

func (r Result) writeFigures(w io.Writer) {
	var works []string
	cells := map[string][]string{}
	words := map[string]string{"decode": "decode (tg)", "prefill": "prefill (pp)", "ttft": "first token (TTFT)", "peak_ram": "RAM", "peak_vram": "VRAM"}
	for _, f := range r.Figures {
		if cells[f.Of] == nil {
			works = append(works, f.Of)
		}
		cells[f.Of] = append(cells[f.Of], cmp.Or(words[f.Name], f.Name)+" "+span(f.String()))
	}
	if len(works) > 0 {
		fmt.Fprint(w, "\n| Work | Figures |\n| --- | --- |\n")
	}
	for _, work := range works[:min(len(works), 2*mostListed)] {
		fmt.Fprintf(w, "| %s | %s |\n", span(work), strings.Join(cells[work], ", "))
	}
	if more := len(works) - 2*mostListed; more > 0 {
		fmt.Fprintf(w, "| %d more | |\n", more)
	}
}

// span makes a code span. What could end it or its cell is escaped, as control characters are.
func span(text string) string {
	return "`" + strings.NewReplacer("`", `\x60`, "|", `\x7c`).Replace(cmp.Or(plain.Clip(strings.TrimSpace(text), 300), " ")) + "`"
}
