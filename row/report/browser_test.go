package report_test

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row/report"
)

// markup would show in the page's elements, title or requests if it were not escaped.
var markup = `"'></title></svg></style><img class="planted" src="/planted"><script>document.title='ran'</script>` + "\u202e" + strings.Repeat("W", 200)

// plant adds markup to every string under v, but for those that choose what is drawn.
func plant(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			plant(v.Elem())
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if f := v.Type().Field(i); f.IsExported() && !strings.Contains(" Status When Workload ID ", " "+f.Name+" ") {
				plant(v.Field(i))
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			plant(v.Index(i))
		}
	case reflect.String:
		v.SetString(v.String() + markup)
	}
}

// frames is a page that loads reports at given widths, and writes down what became of each.
const frames = `<!DOCTYPE html><body>%s<pre></pre><script>
onload = () => document.querySelector("pre").textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
	const page = frame.contentDocument, root = page.documentElement;
	page.querySelectorAll("details").forEach(d => d.open = true);
	const seen = [], look = () => seen.push([...page.querySelectorAll(".overview tbody a")].map(a => a.getAttribute("href").slice(0, 2)).join(" "));
	const choose = (name, value) => { const s = page.forms[0].elements[name]; s.value = value; s.dispatchEvent(new Event("change", {bubbles: true})); look(); };
	if (page.forms[0]) {
		choose("Sort by", "Decode (tg)");
		page.querySelectorAll("th button")[1].click(); look();
		choose("Engine", "llamacpp");
	}
	return {
		Seen: seen.join(", "),
		Name: frame.name, Title: page.title, Overflow: root.scrollWidth - root.clientWidth,
		Scrolled: [...page.querySelectorAll(".scroll")].filter(s => s.scrollWidth > s.clientWidth).length,
		Planted: page.querySelectorAll(".planted, script, img").length,
		Page: frame.contentWindow.getComputedStyle(page.body).backgroundColor,
		Drawn: [...page.querySelectorAll("path")].filter(p => p.getBoundingClientRect().width > 50).length,
	};
}));
</script>`

func TestInABrowser(t *testing.T) {
	chromium := testenv.Tool(t, "chromium")
	honest, hostile := entry(t, full(t)), report.Entry{}
	data, _ := json.Marshal(honest)
	if err := json.Unmarshal(data, &hostile); err != nil {
		t.Fatal(err)
	}
	plant(reflect.ValueOf(hostile.Row))
	pages := map[string]string{
		"/one":     render(t, honest),
		"/many":    render(t, honest, entry(t, cached(t)), entry(t, voided(t)), entry(t, refused(t)), entry(t, imported(t))),
		"/hostile": render(t, hostile, hostile),
		"/alone":   render(t, hostile),
	}
	if strings.Contains(pages["/hostile"], "\u202e") {
		t.Error("a direction mark reached the page")
	}
	saved(t, pages["/hostile"])
	var links []report.Link
	for _, e := range append(contest(t)[:3], entry(t, refused(t))) {
		links = append(links, report.Link{Row: e.Row, Folder: e.Row.ID})
	}
	var list, board strings.Builder
	testenv.Check(t, report.WriteIndex(&board, links...))
	pages["/board"] = board.String()
	for path := range pages {
		for _, width := range []int{320, 390, 1100} {
			for _, scheme := range []string{"light", "dark"} {
				if (scheme == "dark") == (width == 390) {
					fmt.Fprintf(&list, `<iframe name="%s %d %s" src="%[1]s" width="%d" style="color-scheme: %s"></iframe>`, path, width, scheme)
				}
			}
		}
	}
	want := 3 * len(pages)
	pages["/"] = fmt.Sprintf(frames, list.String())
	var strays sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if pages[r.URL.Path] == "" && r.URL.Path != "/favicon.ico" {
			strays.Store(r.URL.Path, true)
		}
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, pages[r.URL.Path])
	}))
	defer server.Close()

	// The browser's helpers may outlive it by a moment, which t.TempDir would count as a failure.
	profile, err := os.MkdirTemp("", "chromium")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(profile)
	args := []string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + profile, "--dump-dom", server.URL}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	browser := exec.CommandContext(ctx, chromium, args...)
	var stderr strings.Builder
	browser.Stderr, browser.WaitDelay = &stderr, 10*time.Second
	dom, err := browser.Output()
	written := regexp.MustCompile(`<pre>(.+?)</pre>`).FindSubmatch(dom)
	if written == nil {
		t.Fatalf("Chromium gave no result: %v\n%s", err, stderr.String())
	}
	var results []struct {
		Name, Title, Page, Seen            string
		Overflow, Scrolled, Planted, Drawn int
	}
	if err := json.Unmarshal([]byte(html.UnescapeString(string(written[1]))), &results); err != nil || len(results) != want {
		t.Fatalf("%d results, not %d: %v", len(results), want, err)
	}
	for _, r := range results {
		if r.Scrolled > 0 && (strings.HasPrefix(r.Name, "/one") || strings.HasPrefix(r.Name, "/many")) {
			t.Errorf("%s: %d tables do not fit", r.Name, r.Scrolled)
		}
		if strings.HasPrefix(r.Name, "/board") {
			last := links[3].Folder[:2]
			if want := fmt.Sprintf("r2 r1 r0 %s, r0 r1 r2 %[1]s, r1", last); r.Seen != want || r.Overflow+r.Scrolled > 0 {
				t.Errorf("%s: sorting and filtering gave %q, not %q, or it does not fit: %+v", r.Name, r.Seen, want, r)
			}
			continue
		}
		colour := "rgb(251, 251, 250)"
		if strings.HasSuffix(r.Name, "dark") {
			colour = "rgb(17, 20, 24)"
		}
		if r.Overflow > 0 || r.Planted > 0 || r.Title == "ran" || r.Page != colour || r.Drawn < 5 {
			t.Errorf("%s: %d px too wide, %d planted elements, %d lines drawn, the colour %s and the title %.20q", r.Name, r.Overflow, r.Planted, r.Drawn, r.Page, r.Title)
		}
	}
	for path := range strays.Range {
		t.Errorf("a report asked for %s", path)
	}
}
