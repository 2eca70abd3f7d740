package legacy

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/row"
	html "github.com/benchrow/benchrow/row/report"
	"github.com/benchrow/benchrow/schema"
)

func TestTheLogLeavesOutWhatTheSourceLacks(t *testing.T) {
	everyRow(t, func(t *testing.T, text string) {
		dir, _ := imported(t, &schema.Validator{}, text)
		log := read(t, filepath.Join(dir, row.LogFile))
		for _, gap := range []string{"host: ,", " 0 CPUs", "unknown W", "benchrow :", "()", "enabled= ", "environment: \n", "0 chunks in 0.000"} {
			if strings.Contains(log, gap) {
				t.Errorf("the log has %q", gap)
			}
		}
	})
}

func Test128KIs128000(t *testing.T) {
	_, v := imported(t, &schema.Validator{}, strings.ReplaceAll(own(t, "strata"), `"2K"`, `"128K"`))
	if depth := v.Row.Runs[0].Depth; depth != 128000 {
		t.Errorf("the depth is %d", depth)
	}
}

func TestTheReportShowsTheSourcesMemory(t *testing.T) {
	_, v := imported(t, &schema.Validator{}, sample(t, "ollama"))
	var page strings.Builder
	if err := html.Write(&page, html.Entry{Row: v.Row, Journal: v.Journal}); err != nil {
		t.Fatal(err)
	}
	if text := page.String(); !strings.Contains(text, "at least 4.27 GiB") || !strings.Contains(text, "at least 1.19 GiB") || strings.Contains(text, ">unread<") {
		t.Error("the page lacks the cards' memory at ready, or calls a reading unread")
	}
}
