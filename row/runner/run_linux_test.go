package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/fakeengine"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/sandbox"
)

func TestHonestRow(t *testing.T) {
	r := parallel(t)
	r.spec.Depths, r.spec.Source = []int{128, 512}, r.source()
	r.spec.Require = []row.Requirement{row.RequirePristine}
	r.spec.Thresholds, r.script.Pace = row.DefaultThresholds(), 40*time.Millisecond
	r.spec.Spares = new(30) // a busy machine disturbs such short replies
	got := r.run().Is(row.Ended, row.VerdictValid).Has(row.CodeSimulated, row.Warning).Lacks(row.CodeThresholdLoosened)
	if len(got.Runs) != 6 || !got.Simulated || !got.Identity.PinsHeld || !slices.Contains(got.FencesHeld, sandbox.NetNS) {
		t.Errorf("%d runs, simulated %v, pins held %v, fences %v", len(got.Runs), got.Simulated, got.Identity.PinsHeld, got.FencesHeld)
	}
	if got.Residency.Verdict != residency.CPU || got.Energy.Status != row.Unavailable || *got.Load.TemplateTokens != fakeengine.TemplateTokens {
		t.Errorf("residency %s, energy %s, a template of %d tokens", got.Residency.Verdict, got.Energy.Status, *got.Load.TemplateTokens)
	}
	for _, run := range got.Counted() {
		// On a busy machine the next chunks may arrive with the first, and are then not timed either.
		if run.Recount.OutputTokens != 16 || run.DecodeTokens < 1 || run.DecodeTokens > 15 || value(t, run.Prefill) <= 0 {
			t.Errorf("got %+v", run)
		}
	}
	if got.Engine.Exit.String() != "exit code 0" || !strings.Contains(got.File("engine.log"), "starting") || got.File("report.html") == "" {
		t.Errorf("the engine ended with %s, and logged %q", got.Engine.Exit, got.File("engine.log"))
	}
}

// The rig counts no chunk as part of an opening burst, so the count is exact on a busy machine too.
func TestEveryTokenButTheFirstIsTimed(t *testing.T) {
	got := parallel(t).run().Is(row.Ended, row.VerdictValid)
	if len(got.Runs) != 3 {
		t.Fatalf("%d runs", len(got.Runs))
	}
	for _, run := range got.Runs {
		if run.Recount.OutputTokens != 16 || run.DecodeTokens != 15 {
			t.Errorf("got %+v", run)
		}
	}
}

func TestEveryPreflightFailureIsListedAtOnce(t *testing.T) {
	r := parallel(t)
	r.on(newCards(t, 1))
	r.cards.Put(0, residency.Process{PID: 1, Name: "ollama", Kind: residency.Compute, Bytes: new(int64(gib))})
	r.spec.Source = r.source()
	r.write("source/main.c", "changed")
	r.spec.Pins = []runner.Pin{{Path: r.spec.Model, SHA256: identity.Sum(nil).String()}}
	r.spec.Reference = r.write("other.json", `{"runs": [{"prompt_sha256": "`+identity.Sum(nil).String()+`"}]}`)
	r.spec.Admission.LineGiB, r.spec.Guard.HostFloorMiB, r.spec.Guard.DiskFloorMiB = 2, 1e9, 1e9
	r.spec.NoSandbox, r.spec.Require = true, []row.Requirement{row.RequireNetNS}

	preview, err := runner.DryRun(t.Context(), r.engine, r.spec, r.options)
	r.check(err)
	if _, err := os.Stat(r.spec.Out); !preview.Refused || !os.IsNotExist(err) {
		t.Errorf("the dry run: refused %v, folder %v", preview.Refused, err)
	}
	got := r.run().Is(row.Refused, row.VerdictVoid).
		Has(row.CodeForeignProcess, row.Error, "ollama stop").
		Has(row.CodeTreeDirty, row.Error, "main.c").
		Has(row.CodePinMismatch, row.Error, "tiny.gguf").
		Has(row.CodePromptMismatch, row.Error).
		Has(row.CodeAdmissionRefused, row.Error, "over the line").
		Has(row.CodeAdmissionRefused, row.Error, "disk").
		Has(row.CodeGuardTripped, row.Error, "host_floor_mib").
		Has(row.CodeFenceOpen, row.Error, "--no-sandbox")
	if len(got.Findings) != len(preview.Row.Findings) || got.Engine.Exit != nil {
		t.Errorf("the dry run found %+v", preview.Row.Findings)
	}
}

func TestOnlyARefusedFolderIsReused(t *testing.T) {
	r := parallel(t)
	occupied := func(what string) {
		t.Helper()
		before := listing(t, r.spec.Out)
		if _, err := runner.Run(t.Context(), &fakeengine.Engine{}, r.spec, r.options); !errors.Is(err, row.ErrOccupied) || before != listing(t, r.spec.Out) {
			t.Errorf("into %s: %v", what, err)
		}
	}
	r.spec.Admission.LineGiB = 0.5
	r.run().Is(row.Refused, row.VerdictVoid)
	notes := r.write("row/notes.txt", "mine")
	occupied("a refused row with the user's notes")
	r.check(os.Remove(notes))

	r.spec.Admission.LineGiB = 0
	gate := r.startUntil(fakeengine.Streaming(1))
	occupied("a live row")
	gate.Open()
	r.wait().Is(row.Ended, row.VerdictValid)
	occupied("an ended row")

	r.spec.Out, r.script.Die = filepath.Join(r.dir, "second"), fakeengine.Starting
	r.run().Is(row.Aborted, row.VerdictVoid)
	occupied("an aborted row")
	r.spec.Out = r.dir
	r.check(os.RemoveAll(filepath.Join(r.dir, "second")))
	occupied("a folder of other files")
}

// listing gives the names and digests of a folder's files.
func listing(t *testing.T, dir string) (text string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range entries {
		data, _ := os.ReadFile(filepath.Join(dir, e.Name()))
		text += e.Name() + " " + identity.Sum(data).Short() + "\n"
	}
	return text
}

func TestBadInputWritesNothing(t *testing.T) {
	r := parallel(t)
	for want, spoil := range map[string]func(*runner.Spec){
		"but --ctx is 100":    func(s *runner.Spec) { s.ContextTokens = 100 },
		"no such GPU":         func(s *runner.Spec) { s.Cards = []runner.Card{"3"} },
		"is for strata,":      func(s *runner.Spec) { s.Kind = "strata" },
		"repeats is -1":       func(s *runner.Spec) { s.Repeats = -1 },
		"use --cards":         func(s *runner.Spec) { s.Env = map[string]string{"CUDA_VISIBLE_DEVICES": "1"} },
		"absent.csv":          func(s *runner.Spec) { s.Tasks = []string{"absent.csv"} },
		"the digest of":       func(s *runner.Spec) { s.Pins = []runner.Pin{{Path: s.Model, SHA256: "abc"}} },
		"but no source tree":  func(s *runner.Spec) { s.Commit = "abcdef0" },
		"cannot be required":  func(s *runner.Spec) { s.Require = []row.Requirement{"speed"} },
		"cannot name a folde": func(s *runner.Spec) { s.ID = "../up" },
	} {
		spec := r.spec
		spoil(&spec)
		_, err := runner.Run(t.Context(), &fakeengine.Engine{}, spec, r.options)
		if _, absent := os.Stat(spec.Out); err == nil || !strings.Contains(err.Error(), want) || absent == nil {
			t.Errorf("want %q and no folder, got %v", want, err)
		}
	}
}

func TestEngineIsFencedIn(t *testing.T) {
	t.Setenv("CALLERS_OWN", "not-for-the-engine")
	r := newRig(t)
	r.spec.Source = r.source()
	r.spec.Out = filepath.Join(r.script.Gates, "row") // where the engine can see it
	forbidden := []string{r.spec.Model, r.spec.Source + "/main.c", r.spec.Source + "/new", r.spec.Out + "/" + row.JournalFile, r.spec.Out + "/new", "$INPUTS/new"}
	r.script.Noise, r.script.Write = "hello", append(forbidden, "$HOME/own.log", "$HOME/row.log", "$HOME/junk")
	got := r.run().Is(row.Ended, row.VerdictValid)
	log := got.File("engine.log")
	if n := strings.Count(log, "read-only file system"); n != len(forbidden) {
		t.Errorf("%d of %d writes were refused:\n%s", n, len(forbidden), log)
	}
	if own := got.File("own.log"); !strings.Contains(own, "TZ=UTC") || strings.HasPrefix(got.File(row.LogFile), "hello") {
		t.Errorf("its own log is %q", own)
	}
	got.Hides("not-for-the-engine")
}

func TestModelChangedInMidRow(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"changed during the row":  func(r *rig) { r.check(os.WriteFile(r.spec.Model, []byte("other"), 0o644)) },
		"could not be read again": func(r *rig) { r.check(os.Remove(r.spec.Model)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := parallel(t)
			gate := r.startUntil(fakeengine.Asked(2))
			change(r)
			gate.Open()
			got := r.wait().Is(row.Ended, row.VerdictVoid).Has(row.CodePinMismatch, row.Error, name, "tiny.gguf")
			if f := got.Runs[0].Decode; f.Status != row.Void || f.Value != nil {
				t.Errorf("the first run's decode is %s", f)
			}
		})
	}
}

func TestWallClockJump(t *testing.T) {
	r := parallel(t)
	got := r.run().Lacks(row.CodeClockJumped)
	journal := slices.Clone(got.Journal)
	from := slices.IndexFunc(journal, func(e row.Event) bool { return e.Request != nil && e.Request.Repeat == 1 })
	for i := from; i < len(journal); i++ {
		journal[i].Time = journal[i].Time.AddDate(0, 0, -1)
	}
	before := got.Runs
	var err error
	got.Row, err = row.Derive(journal)
	r.check(err)
	got.Is(row.Ended, row.VerdictValid).Has(row.CodeClockJumped, row.Warning, "-86400 s")
	for i, run := range got.Runs {
		if value(t, run.Decode) != value(t, before[i].Decode) {
			t.Errorf("run %d moved from %s to %s", i, before[i].Decode, run.Decode)
		}
	}
}

func TestSecretsStayOutOfTheBundle(t *testing.T) {
	// The last is long enough to lie across the point at which a message is cut.
	secrets := []string{"sk-bearer-1234", "hf_env&5678", "arg-key-9012", "proxy-pass", "long-" + strings.Repeat("x", 400)}
	for name, script := range map[string]fakeengine.Script{
		"refused request": {Refuse: fakeengine.Asked(2)},
		"refused warm-up": {Refuse: fakeengine.Asked(0)},
		"death":           {Die: fakeengine.Streaming(2)},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallel(t)
			r.script, r.script.Noise, r.script.Write = script, "noise", []string{"$HOME/own.log"}
			r.spec.APIKey = secrets[0]
			r.spec.Env = map[string]string{"HF_TOKEN": secrets[1], "HTTPS_PROXY": "http://me:" + secrets[3] + "@proxy.invalid", "PLAIN": "kept-value",
				"DB_PASS": "db two words", "GH_PAT": "pat-3456", "MY_AUTH": "Zq7", "HEADERS": "Authorization: Bearer header-7890"}
			r.spec.EngineArgs = []string{"--api-key", secrets[2], "--admin-password=" + secrets[4]}
			r.options.Command = []string{"fake-row", "--api-key", secrets[0], "--env=HF_TOKEN=" + secrets[1], "--engine-arg", "--api-key", "--engine-arg", secrets[2]}
			got := r.run().Lacks(row.CodeEnvMismatch)
			got.Hides(append(secrets[:4:4], "long-xxx", "hf_env", "db two", "pat-3456", "=Zq7", "header-7890")...)
			if log := got.File("engine.log"); !strings.Contains(log, "HF_TOKEN=[secret]") || !strings.Contains(log, "PLAIN=kept-value") {
				t.Errorf("the log is %q", log)
			}
		})
	}
}

// telling is an arm whose claim states secrets: one of its plan, and some that nobody has named.
type telling struct{ fakeengine.Engine }

func (e *telling) Plan(ctx context.Context, setup *runner.Setup) (*runner.Plan, error) {
	plan, err := e.Engine.Plan(ctx, setup)
	if err == nil {
		plan.Secrets = []string{`from"config`}
	}
	return plan, err
}

func (e *telling) Claim(ctx context.Context, server *runner.Server) (runner.Claim, error) {
	c, err := e.Engine.Claim(ctx, server)
	c.Config = row.Config{EngineArgs: []string{"--db-pass", "stated-1234", `--note=from"config`}, Env: []string{"GH_PAT=Zq7"}}
	c.Detail = []byte(`{"args":["stated-1234","from\"config"],"api_key":"detail-5678","n":1}`)
	c.Settings = append(c.Settings, row.Setting{Name: "A_TOKEN", Want: "wanted-9012", Got: new("other-3456")})
	return c, err
}

func TestSecretsInAClaimAreHiddenAndAMismatchStaysOne(t *testing.T) {
	r := parallel(t)
	if _, err := runner.Run(t.Context(), &telling{}, r.spec, runner.Options{}); err != nil {
		t.Fatal(err)
	}
	got := fakeengine.Verified(t, r.spec.Out).Has(row.CodeEnvMismatch, row.Error, "A_TOKEN")
	got.Hides("stated-1234", `from\"config`, "=Zq7", "detail-5678", "wanted-9012", "other-3456")
	if want := `{"args":["[secret]","[secret]"],"api_key":"[secret]","n":1}`; !strings.Contains(got.File(row.JournalFile), want) {
		t.Errorf("the detail is %s", got.Engine.Detail)
	}
}

// careless is an arm that passes on what no journal can hold.
type careless struct{ fakeengine.Engine }

func (c *careless) Generate(ctx context.Context, x *runner.Exchange, request runner.Request) (row.Report, error) {
	report, err := c.Engine.Generate(ctx, x, request)
	x.Emit(runner.Chunk{Text: "\xff"})
	report.DecodeSeconds, report.PromptSeconds = new(math.Inf(1)), new(math.NaN())
	return report, err
}

func (c *careless) Claim(context.Context, *runner.Server) (runner.Claim, error) {
	return runner.Claim{Claim: row.Claim{Detail: json.RawMessage(`{"a": 1, "a": 2}`)}}, nil
}

func TestCarelessArmStillGetsABundle(t *testing.T) {
	r := parallel(t)
	r.engine = &careless{}
	got := r.run().Has(row.CodeSettingUnread, row.Warning, "duplicate key").Lacks(row.CodeWriteFailed)
	if got.State != row.Ended || len(got.Runs) != 3 || got.Runs[0].Recount == nil {
		t.Errorf("the row is %s, with runs %+v", got.State, got.Runs)
	}
}

// unknownVocabulary is an arm that has no tokenizer for its model.
type unknownVocabulary struct{ fakeengine.Engine }

func (u *unknownVocabulary) Plan(ctx context.Context, setup *runner.Setup) (*runner.Plan, error) {
	plan, err := u.Engine.Plan(ctx, setup)
	if err == nil {
		plan.Tokenizer, plan.TokenizerError = nil, errors.New("no vocabulary here")
	}
	return plan, err
}

func TestRecountReleasesFigures(t *testing.T) {
	r := parallel(t)
	r.engine = &unknownVocabulary{}
	r.run().Is(row.Ended, row.VerdictIncomplete).Has(row.CodeCountUnverified, row.Error, "no vocabulary here")
	_, err := runner.Recount(t.Context(), r.spec.Out, r.spec.Model)
	r.check(err)
	fakeengine.Verified(t, r.spec.Out).Is(row.Ended, row.VerdictValid)

	r.write("row/engine.log", "edited")
	before := listing(t, r.spec.Out)
	if _, err := runner.Recount(t.Context(), r.spec.Out, r.spec.Model); !errors.Is(err, row.ErrInconsistent) || before != listing(t, r.spec.Out) {
		t.Errorf("recounting an edited bundle: %v", err)
	}
}

func TestReferenceAndOwnPrompts(t *testing.T) {
	r := parallel(t)
	r.spec.Salt = new("pepper")
	first := r.run()
	r.spec.Salt, r.spec.Reference, r.spec.Out = nil, r.spec.Out, r.spec.Out+"2"
	if got := r.run().Is(row.Ended, row.VerdictValid); got.Prompts.SHA256 != first.Prompts.SHA256 || *got.Prompts.EqualToReference != 3 {
		t.Errorf("got %+v", got.Prompts)
	}
	r.spec.Prompts, r.spec.Out = r.write("mine.json", `["Tell me of rivers.", "Name the planets."]`), r.spec.Out+"3"
	r.run().Is(row.Refused, row.VerdictVoid).Has(row.CodePromptMismatch, row.Error)
	r.spec.Reference = ""
	if got := r.run().Is(row.Ended, row.VerdictValid); len(got.Runs) != 2 || got.Runs[0].PromptSHA256 != identity.Sum([]byte("Tell me of rivers.")) {
		t.Errorf("got %+v", got.Runs)
	}
}

// endless is an arm whose replies are beyond any limit.
type endless struct{ fakeengine.Engine }

func (e *endless) Generate(ctx context.Context, x *runner.Exchange, request runner.Request) (row.Report, error) {
	report, err := e.Engine.Generate(ctx, x, request)
	x.Emit(runner.Chunk{Text: strings.Repeat("a", 5<<20)})
	return report, err
}

func TestReplyBeyondTheLimit(t *testing.T) {
	r := parallel(t)
	r.engine = &endless{}
	r.run().Is(row.Ended, row.VerdictIncomplete).Has(row.CodeStreamIncomplete, row.Error, "beyond the limit")
}
