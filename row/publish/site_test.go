package publish_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/residency/residencytest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/publish"
	"github.com/benchrow/benchrow/row/report"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// small is the journal of a short row that is not marked as simulated.
func small(t testing.TB, id string) row.Journal {
	return rowtest.Journal(t, rowtest.Options{ID: id, Depths: []int{64}, Repeats: 1, OutputTokens: 16, NotSimulated: true})
}

// bundle seals a journal with files, given as names and contents in turn.
func bundle(t testing.TB, journal row.Journal, files ...string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "bundle")
	w, err := row.Create(dir)
	must(t, err)
	defer w.Close()
	must(t, w.Append(journal...))
	for i := 0; i < len(files); i += 2 {
		must(t, w.Attach(files[i], []byte(files[i+1])))
	}
	_, err = w.Seal(t.Context(), report.View())
	must(t, err)
	return dir
}

func with(journal row.Journal, e row.Event) row.Journal {
	last := journal[len(journal)-1]
	e.At, e.Time = last.At, last.Time
	return append(journal, e)
}

func site(t testing.TB, o publish.Options, paths ...string) *publish.Result {
	t.Helper()
	o.Out = filepath.Join(t.TempDir(), "site")
	result, err := publish.Site(t.Context(), paths, o)
	must(t, err)
	return result
}

// contents reads every file under dir, and every file within a zip.
func contents(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	var walk func(prefix string, tree fs.FS)
	walk = func(prefix string, tree fs.FS) {
		must(t, fs.WalkDir(tree, ".", func(name string, e fs.DirEntry, err error) error {
			if err != nil || e.IsDir() {
				return err
			}
			data, err := fs.ReadFile(tree, name)
			if !strings.HasSuffix(name, ".zip") {
				files[prefix+name] = string(data)
				return err
			}
			archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
			must(t, err)
			walk(name+"!", archive)
			return nil
		}))
	}
	walk("", os.DirFS(dir))
	return files
}

func wantGone(t testing.TB, dir string, values ...string) {
	t.Helper()
	for name, text := range contents(t, dir) {
		text = strings.ToLower(name + "\n" + text)
		for _, v := range values {
			if i := strings.Index(text, strings.ToLower(v)); i >= 0 {
				t.Errorf("%s still holds %q: …%s…", name, v, text[max(i-40, 0):min(i+60, len(text))])
			}
		}
	}
}

func verify(t testing.TB, path string) *row.Verification {
	t.Helper()
	v, err := row.Verify(t.Context(), path, row.VerifyOptions{})
	must(t, err)
	if !v.OK {
		t.Fatalf("%s does not verify: %v", path, v.Findings)
	}
	return v
}

func TestPlantedValuesAreGoneAndTheCopyVerifies(t *testing.T) {
	t.Parallel()
	const key, host = "Zk81-planted-Qv77", "quillon-7.lab.example.org"
	cards := []string{"GPU-8f3c1a2b-77d0-4e19-a5c6-0b9d2e4f6a81", "GPU-D41E90C7-3B52-4A68-9F07-C1E5A7B3D902"}
	made := rowtest.Journal(t, rowtest.Options{ID: "night/quillon-7", Label: "marisolq's run", Cards: 2, Depths: []int{64}, Repeats: 1, Answers: "AB", Confidence: 0.7, NotSimulated: true})
	data, err := json.Marshal(made)
	must(t, err)
	var journal row.Journal
	must(t, json.Unmarshal([]byte(strings.NewReplacer(residencytest.UUID(0), cards[0], residencytest.UUID(1), cards[1], "/opt/", "/home/marisolq/").Replace(string(data))), &journal))
	start, plan := journal[0].Start, journal[1].Plan
	start.Host.Hostname, start.Host.User, start.Host.Home, start.Host.UID = host, "marisolq", "/home/marisolq", new(73519)
	start.Harness.Command = []string{"made-up-row", "--env", "MY_NOTE=heron 17", "--engine-arg", "--api-key", "--engine-arg", key, "--nut", "ups@nas-attic:34931", "--cards", "GPU-8f3c1a2b"}
	plan.Command = append(plan.Command, "--api-key", key, "--port", "48271", "--rpc", "10.88.3.41:50052")
	plan.Env = []string{"MY_NOTE=heron 17", "OLLAMA_NUM_PARALLEL=4", "HTTPS_PROXY=http://pq:hunter2222@proxy.corp.example:3128", "CUDA_VISIBLE_DEVICES=" + strings.Join(cards, ",")}
	for _, e := range journal {
		switch {
		case e.Posture != nil:
			e.Posture.Snapshot.Cards[0].BusID, e.Posture.Snapshot.Cards[1].BusID = "00000000:C1:00.0", "00000000:C2:00.0"
		case e.Pins != nil:
			e.Pins.Files[0].StatKey = "65024:99887766:1:2:3"
		case e.Claim != nil:
			e.Claim.Version = "0.1.40.3"
			e.Claim.Detail = json.RawMessage(`{"by_card":{"` + cards[0] + `":1,"` + cards[1] + `":2},"port":48271,"api_key":"cfg-only-5566","log":"\/Users\/otherperson\/x.log","env":{"WANDB_RUN":"private-run"}}`)
			e.Claim.Settings = append(e.Claim.Settings, row.Setting{Name: "models", Want: "/home/marisolq/m", Got: new("/home/marisolq/m")})
		}
	}
	journal = with(journal, row.Event{Finding: &row.Finding{Code: row.CodeHostBusy, Severity: row.Warning, Message: "QUILLON-7 was busy with C:\\Users\\Jo Bloggsworth\\job.exe"}})
	log := strings.Join([]string{
		"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAqmUbxSTIVFiswwZb6Rd53S3sFLl1YO3mU3HdQKneMO", "env=map[MY_NOTE:heron 17 OLLAMA_HOST:http://10.88.3.41:48271]",
		"id=" + strings.ToLower(cards[1]) + " raw=" + cards[0][4:] + " packed=" + strings.ReplaceAll(cards[0][4:], "-", "") + " pci_id=0000:c1:00.0",
		"Authorization: Bearer header-only-9911", "GET /v1?api_key=query-only-7788&x=1 from fd12:3456:789a::7", "bad key " + key,
		"cgroup /user.slice/user-73519.slice/benchrow-1234-99887-ABCDEFGH", "strata 0.1.40.3 ready",
	}, "\n")
	dir := bundle(t, journal, "engine.log", log, "marisolq.log", "x", "core.bin", "\x00"+key)
	before := contents(t, dir)
	original := verify(t, dir).Row

	result := site(t, publish.Options{}, dir)
	wantGone(t, result.Dir, key, "quillon", "lab.example.org", "marisolq", "8f3c1a2b", "0b9d2e4f6a81", "d41e90c7", "c1:00.0", "c2:00.0", "10.88.3.41", ":48271", `"48271"`, ":50052", ":34931",
		"nas-attic", "heron 17", "hunter2222", "proxy.corp", "cfg-only", "header-only", "query-only", "otherperson", "Bloggsworth", "private-run", "AAAAC3Nza", "fd12:3456",
		"99887766", "-73519", `"uid"`, "ABCDEFGH")
	if diff := cmp.Diff(before, contents(t, dir)); diff != "" {
		t.Errorf("the original changed:\n%s", diff)
	}
	folder := filepath.Join(result.Dir, result.Rows[0].Folder)
	for _, path := range []string{folder, folder + ".zip"} {
		r := verify(t, path).Row
		if r.Verdict != row.VerdictValid || r.Energy.Status != row.Verified {
			t.Errorf("%s is %s, with %s energy", path, r.Verdict, r.Energy.Status)
		}
		if diff := cmp.Diff([]any{original.Groups, original.Tasks, original.Energy.Costs, []string{"gpu-0", "gpu-1"}}, []any{r.Groups, r.Tasks, r.Energy.Costs, r.Residency.Cards}); diff != "" {
			t.Errorf("%s differs:\n%s", path, diff)
		}
	}
	files := contents(t, folder)
	for name, wants := range map[string][]string{
		row.JournalFile: {`"by_card":{"gpu-0":1,"gpu-1":2}`, "/home/user-0/engine/serve", "OLLAMA_NUM_PARALLEL=4", "CUDA_VISIBLE_DEVICES=gpu-0,gpu-1", `"version":"0.1.40.3"`, `"--cards","gpu-0"`},
		"engine.log":    {"id=gpu-1 raw=gpu-0 packed=gpu-0 pci_id=bus-0", "strata 0.1.40.3 ready"},
		"user-0.log":    {"x"},
	} {
		for _, want := range wants {
			if !strings.Contains(files[name], want) {
				t.Errorf("%s lacks %q", name, want)
			}
		}
	}
	listed, err := json.Marshal(result)
	must(t, err)
	if text := string(listed); !strings.Contains(text, host) || !strings.Contains(text, "core.bin was left out") || strings.Contains(text, key) {
		t.Errorf("the result should name the host and the binary file, and no secret: %s", text)
	}
}

func TestCommonNamesSpoilNothing(t *testing.T) {
	t.Parallel()
	var paths []string
	names := [][2]string{{"root", "made"}, {"a", "ladder"}, {"user", "canary"}, {"valid", "netns"}, {"abc", "badge"}, {"error", "64"}, {"cpu", "gpu-0"}}
	for _, n := range names {
		journal := small(t, "r")
		host := &journal[0].Start.Host
		host.User, host.Hostname, host.Home = n[0], n[1], "/home/"+n[0]
		journal[1].Plan.Command = []string{"/home/" + n[0] + "/serve", "http://" + n[1] + ":8080"}
		paths = append(paths, bundle(t, journal))
	}
	for i, one := range site(t, publish.Options{}, paths...).Rows {
		r := one.Row
		if r.Verdict != row.VerdictValid || r.Model.Name != "made-up.gguf" || r.Prompts.Generator != "ladder/v1" {
			t.Errorf("with the names %q the row is %s, of %s and %s", names[i], r.Verdict, r.Model.Name, r.Prompts.Generator)
		}
		got := strings.Join(append([]string{r.Host.User, r.Host.Hostname, r.Host.Home}, r.Engine.Command...), " ")
		if !regexp.MustCompile(`^user-\d host-\d /home/user-\d /home/user-\d/serve http://host-\d:port-0$`).MatchString(got) {
			t.Errorf("the names %q became %s", names[i], got)
		}
	}
}

func TestDifferentStaysDifferent(t *testing.T) {
	t.Parallel()
	journal := small(t, "r")
	journal[0].Start.Host.User = "marisolq"
	for _, e := range journal {
		if e.Claim != nil {
			e.Claim.Settings = []row.Setting{{Name: "folder", Want: "/data/marisolq", Got: new("/data/MarisolQ")}}
		}
		if e.Pins != nil {
			e.Pins.Files[0].Path, e.Pins.Files[1].Path = "/home/marisolq/f", "/home/user-0/f"
		}
	}
	r := site(t, publish.Options{}, bundle(t, journal)).Rows[0].Row
	if !r.Identity.PinsHeld || r.Identity.Pins[0].Path == r.Identity.Pins[1].Path || rowtest.Count(r.Findings, row.CodeEnvMismatch) != 1 {
		t.Errorf("the pins are %v, and the findings %v", r.Identity.Pins, r.Findings)
	}
}

func TestASiteOfManyRows(t *testing.T) {
	t.Parallel()
	var paths []string
	for i, id := range []string{"same", "SAME", "../../up", "index.html", "nul", "…"} {
		journal := small(t, id)
		journal[0].Start.Host.Hostname = []string{"quillon", "tarragon9"}[i%2]
		if id == "nul" {
			journal = with(journal[:2], row.Event{End: &row.End{State: row.Refused, LastPhase: row.PhasePreflight}})
		}
		paths = append(paths, bundle(t, journal))
	}
	result := site(t, publish.Options{}, append(paths, paths[0])...)
	files := contents(t, result.Dir)
	var folders, hosts []string
	for _, one := range result.Rows {
		folders, hosts = append(folders, one.Folder), append(hosts, one.Row.Host.Hostname)
		if !strings.Contains(files[publish.IndexFile], `href="`+one.Folder+`/report.html"`) || files[one.Folder+".zip!"+one.Folder+"/row.json"] == "" {
			t.Errorf("%s has no link or no zip", one.Folder)
		}
	}
	if diff := cmp.Diff([][]string{{"same", "SAME-2", "up", "index-html", "row-nul", "row"}, slices.Repeat([]string{"host-0", "host-1"}, 3)}, [][]string{folders, hosts}); diff != "" {
		t.Error(diff)
	}
	for _, name := range []string{publish.IndexFile, publish.TableFile} {
		if !strings.Contains(files[name], "refused") || !strings.Contains(files[name], "100.0") {
			t.Errorf("%s lacks the refused row or the decode rate", name)
		}
	}

	again := site(t, publish.Options{}, filepath.Join(result.Dir, "same.zip"))
	if diff := cmp.Diff(result.Rows[0].Row.Groups, again.Rows[0].Row.Groups); diff != "" {
		t.Errorf("publishing a copy changed its figures:\n%s", diff)
	}
}

func TestTexts(t *testing.T) {
	t.Parallel()
	const body = "Dear marisolq, the merger with the ferry company closes on Tuesday."
	journal := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1, OutputTokens: 16, Answers: "AB", Confidence: 0.7, NotSimulated: true})
	journal[0].Start.Host.User = "marisolq"
	journal = with(journal, row.Event{Text: &row.Text{SHA256: identity.Sum([]byte(body)), Body: body}})
	journal = with(journal, row.Event{Finding: &row.Finding{Code: row.CodeEngineFailed, Severity: row.Warning, Message: "it choked on: " + body[14:]}})
	rowtest.Requests(journal, row.WorkloadLadder)[0].TokenIDs = []int32{7771, 7772}
	choice := rowtest.Requests(journal, row.WorkloadTask)[0].Choice
	choice.Letters = append(choice.Letters, row.Logprob{Token: "Tuesday", Logprob: -9})
	journal[1].Plan.Tasks[0].KeySHA256[0] = 1
	journal.RenewKeys()
	dir := bundle(t, journal, "engine.log", "token: merger")

	out := filepath.Join(t.TempDir(), "site")
	if _, err := publish.Site(t.Context(), []string{dir}, publish.Options{Out: out}); !errors.Is(err, publish.ErrPrivate) || !strings.Contains(err.Error(), "--no-texts") {
		t.Fatalf("a text with the user's name gave %v", err)
	}
	result := site(t, publish.Options{NoTexts: true}, dir)
	wantGone(t, result.Dir, "marisolq", "merger", "Tuesday", "7771,7772", `"body"`)
	copied := filepath.Join(result.Dir, result.Rows[0].Folder)
	for _, path := range []string{copied, filepath.Join(site(t, publish.Options{}, copied).Dir, result.Rows[0].Folder)} {
		v := verify(t, path)
		if v.Row.Verdict != row.VerdictValid || rowtest.Count(v.Findings, row.CodeEvidenceAbsent) != 1 {
			t.Errorf("the copy is %s, and verifying says %v", v.Row.Verdict, v.Findings)
		}
	}

	journal = small(t, "r")
	kept := site(t, publish.Options{}, bundle(t, journal))
	if diff := cmp.Diff(journal.Texts(), verify(t, filepath.Join(kept.Dir, "r")).Journal.Texts()); diff != "" {
		t.Errorf("the texts were not kept whole:\n%s", diff)
	}
}

func TestAnAnswerKeySurvivesRedaction(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1, Answers: "A"})
	plan := &j[1].Plan.Tasks[0]
	plan.Items[0].ID, plan.KeySHA256[0] = "project-heron-1", 1
	j.RenewKeys()
	result := site(t, publish.Options{NoTexts: true, AllowSimulated: true, Hide: []string{"project-heron"}}, bundle(t, j))
	wantGone(t, result.Dir, "project-heron")
	if v := verify(t, filepath.Join(result.Dir, result.Rows[0].Folder)); !v.Valid() {
		t.Errorf("%v", v.Findings)
	}
}

func TestImportedRow(t *testing.T) {
	t.Parallel()
	const source = "{\n \"cards\": {\"\": 1.50, \"\": 2e0},\n \"hostname\": \"quillon\",\n \"exe\": \"/home/marisolq/x\", \"uuid\": \"8f3c1a2b-77d0-4e19-a5c6-0b9d2e4f6a81\"\n}\n"
	journal := with(small(t, "r")[:2], row.Event{Imported: &row.Imported{
		Origin: row.Origin{Format: "made-up", File: "source.json", SHA256: identity.Sum([]byte(source))},
		Claims: []row.ImportedClaim{
			{Source: "/hostname", Value: json.RawMessage(`"quillon"`)}, {Source: "/env/NOTE", Value: json.RawMessage(`"heron"`)},
			{Source: "/pins/~1home~1marisolq~1x", Value: json.RawMessage(`1`)},
		},
	}})
	dir := bundle(t, with(journal, row.Event{End: &row.End{State: row.Ended, LastPhase: row.PhaseDone}}), "source.json", source)
	result := site(t, publish.Options{}, dir)
	wantGone(t, result.Dir, "quillon", "marisolq", "8f3c1a2b", "heron")
	want := strings.NewReplacer("quillon", "host-0", "marisolq", "user-0", "8f3c1a2b-77d0-4e19-a5c6-0b9d2e4f6a81", "gpu-0").Replace(source)
	if got := contents(t, result.Dir)["r/source.json"]; got != want {
		t.Errorf("the source became\n%s", got)
	}
	wantGone(t, site(t, publish.Options{NoTexts: true}, dir).Dir, "quillon", "marisolq", "2e0")
}

func TestSimulatedRowStaysMarked(t *testing.T) {
	t.Parallel()
	journal := small(t, "r")
	journal[0].Start.Simulated = true
	files := contents(t, site(t, publish.Options{AllowSimulated: true}, bundle(t, journal)).Dir)
	for _, name := range []string{publish.IndexFile, publish.TableFile, "r/report.html", "r/row.log"} {
		if !strings.Contains(files[name], "SIMULATED") {
			t.Errorf("%s is not marked", name)
		}
	}
}

func TestRefusalsLeaveNoSite(t *testing.T) {
	t.Parallel()
	good := bundle(t, small(t, "good"))
	spoilt := bundle(t, small(t, "spoilt"), "engine.log", "a")
	must(t, os.WriteFile(filepath.Join(spoilt, "engine.log"), []byte("b"), 0o644))
	simulated := small(t, "simulated")
	simulated[0].Start.Simulated = true
	noKey := filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(noKey, []byte("no key"), 0o600))
	for name, c := range map[string]struct {
		path string
		o    publish.Options
		is   error
		says string
	}{
		"inconsistent":             {path: spoilt, is: row.ErrInconsistent, says: "checksum-mismatch"},
		"simulated":                {path: bundle(t, simulated), is: publish.ErrSimulated, says: "--allow-simulated"},
		"absent":                   {path: good + "-not", is: fs.ErrNotExist},
		"a lone row":               {path: filepath.Join(good, row.RowFile), says: "lone row"},
		"a value in a fixed place": {path: good, o: publish.Options{Hide: []string{"amd64"}}, is: publish.ErrPrivate, says: "would be left in"},
		"no key":                   {path: good, o: publish.Options{SignKey: noKey}, says: "ssh-keygen"},
	} {
		parent := t.TempDir()
		c.o.Out = filepath.Join(parent, "site")
		_, err := publish.Site(t.Context(), []string{good, c.path}, c.o)
		if err == nil || (c.is != nil && !errors.Is(err, c.is)) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v", name, err)
		}
		if left, _ := os.ReadDir(parent); len(left) > 0 {
			t.Errorf("%s: %s was left behind", name, left[0].Name())
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := publish.Site(ctx, []string{good}, publish.Options{Out: filepath.Join(t.TempDir(), "site")}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled context gave %v", err)
	}
}

func TestNothingIsOverwritten(t *testing.T) {
	t.Parallel()
	dir, out := bundle(t, small(t, "r")), t.TempDir()
	_, err := publish.Site(t.Context(), []string{dir}, publish.Options{Out: out})
	must(t, err)
	if entries, _ := os.ReadDir(out); len(entries) != 4 {
		t.Errorf("an empty folder now holds %v", entries)
	}
	before := contents(t, out)
	if _, err := publish.Site(t.Context(), []string{dir}, publish.Options{Out: out}); !errors.Is(err, row.ErrOccupied) || !cmp.Equal(before, contents(t, out)) {
		t.Errorf("publishing over a site gave %v", err)
	}
	if _, err := publish.Site(t.Context(), []string{dir}, publish.Options{Out: filepath.Join(dir, "a", "site")}); err == nil {
		t.Error("a site was written into the bundle")
	}
	verify(t, dir)
	if !cmp.Equal(before, contents(t, site(t, publish.Options{}, dir).Dir)) {
		t.Error("the same bundle gave another site")
	}
}
