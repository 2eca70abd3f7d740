package sweep

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/compare"
	"github.com/benchrow/benchrow/row/runner"
)

// TestFakeArm is the arm of the other tests, as a child process. It writes a
// made-up row whose card has the limit in the file "limit". It misbehaves as
// its spec says, until there is a file "mended".
func TestFakeArm(t *testing.T) {
	if flag.NArg() < 2 {
		t.Skip("it runs as a child process")
	}
	var spec fakeSpec
	if err := runner.ReadSpec(flag.Arg(1), &spec); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat("mended"); err == nil {
		spec.Fake.Act = ""
	}
	if err := spec.Check(); err != nil || spec.FidelityTo != "" && !files.IsRegular(filepath.Join(spec.FidelityTo, row.SumsFile)) {
		t.Fatal("the spec is bad, or its reference is not sealed: ", err)
	}
	if spec.Fake.Act == "reject" {
		fmt.Println("arm: no such model")
		os.Exit(2)
	}
	options := rowtest.Options{ID: spec.ID, Label: spec.Label, DecodeRate: spec.Fake.Rate, Depths: []int{64}, Repeats: 3}
	var watts float64
	if text, err := os.ReadFile("limit"); err == nil {
		options.Cards, _ = fmt.Sscan(string(text), &watts)
	}
	journal := rowtest.Journal(t, options)
	for _, e := range journal {
		if e.Posture != nil && options.Cards > 0 {
			e.Posture.Snapshot.Cards[0].PowerLimitWatts = &watts
		}
	}
	if spec.Fake.Act != "" {
		journal = journal[:slices.IndexFunc(journal, func(e row.Event) bool { return e.Request != nil })]
	}
	w, err := row.Create(spec.Out)
	if err == nil {
		err = w.Append(journal...)
	}
	if err != nil {
		t.Fatal(err)
	}
	switch spec.Fake.Act {
	case "die":
		return
	case "wait":
		stop := make(chan os.Signal, 1)
		signal.Notify(stop, syscall.SIGHUP, syscall.SIGTERM)
		write(t, "waiting", "")
		<-stop
		write(t, "closed", "")
	}
	if _, err := w.Seal(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// withArm returns a folder for a sweep's file, with the fake arm in it.
func withArm(t *testing.T) (dir, out string) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	dir = t.TempDir()
	write(t, filepath.Join(dir, "arm"), "#!/bin/sh\nGORACE=atexit_sleep_ms=0 exec "+plain.Command([]string{self})+` -test.run '^TestFakeArm$' -- "$@"`+"\n")
	return dir, filepath.Join(dir, "out")
}

func run(t *testing.T, s *Sweep, out string, want ...State) *Result {
	t.Helper()
	result, err := s.Run(t.Context(), out, Options{})
	if err != nil {
		t.Fatal(err)
	}
	wantStates(t, result.Rows, want...)
	return result
}

func wantStates(t *testing.T, rows []Status, want ...State) {
	t.Helper()
	if !slices.EqualFunc(rows, want, func(s Status, state State) bool { return s.State == state }) {
		t.Fatalf("want %s, got %+v", want, rows)
	}
}

func lines(t *testing.T, path string) []string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(data)), "\n")
}

func TestRunAndRunAgain(t *testing.T) {
	dir, out := withArm(t)
	s := load(t, dir, `repetitions = 2
cooldown = "1ms"
before = 'echo "$BENCHROW_LABEL" >> order'
base = {kind = "fake", api_key = "hunter2"}
variants.usual.fake.rate = 100
variants.dies.fake.act = "die"
variants.rejects.fake.act = "reject"
variants.slow.fake.rate = 80
`)
	first := run(t, s, out, Finished, Aborted, Failed, Finished, Finished, Failed, Aborted, Finished)
	if e := first.Comparison.Groups[0].Entries; first.OK || len(e) != 2 || e[1].Outcome != compare.Worse || e[1].Summary.N != 6 {
		t.Errorf("OK: %v, entries %+v", first.OK, e)
	}
	if detail := first.Rows[2].Detail; !strings.Contains(detail, "no such model") {
		t.Errorf("the arm's last words are lost: %s", detail)
	}
	if page := strings.Join(lines(t, first.Report), ""); !strings.Contains(page, first.Rows[1].ID) {
		t.Error("the report lacks the aborted row")
	}

	write(t, filepath.Join(dir, "mended"), "")
	write(t, filepath.Join(first.Rows[4].Dir, row.LogFile), "edited")
	second := run(t, s, out, slices.Repeat([]State{Finished}, 8)...)
	want := "usual dies rejects slow slow rejects dies usual" + " dies rejects slow rejects dies"
	if diff := cmp.Diff(strings.Fields(want), lines(t, filepath.Join(dir, "order"))); diff != "" {
		t.Error(diff)
	}
	if !second.OK || !second.Rows[0].Skipped || second.Rows[1].Skipped || second.Rows[1].Dir != first.Rows[1].Dir+".2" {
		t.Errorf("%+v", second.Rows)
	}
	if kept, _, err := row.Load(t.Context(), first.Rows[1].Dir, row.VerifyOptions{}); err != nil || kept.State != row.Aborted {
		t.Errorf("the aborted attempt was not kept, sealed: %v", err)
	}

	holders := 0
	err := filepath.WalkDir(out, func(path string, entry os.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), "hunter2") {
			holders++
			if info, _ := entry.Info(); info.Mode().Perm()&0o077 != 0 {
				t.Errorf("others can read the key in %s", path)
			}
		}
		return err
	})
	if err != nil || holders == 0 {
		t.Errorf("the key reached %d files: %v", holders, err)
	}
}

func TestPowerLimitsAreReadBack(t *testing.T) {
	dir, out := withArm(t)
	s := load(t, dir, `before = '''case $power_limit_watts in
  100) rm -f limit ;;
  200) echo "not permitted"; false; echo 200 > limit ;;
  *) echo 300 > limit ;;
esac'''
base.kind = "fake"
variables.power_limit_watts = [100, 200, 300, 400]
`)
	result := run(t, s, out, Mismatched, Failed, Finished, Mismatched)
	for i, want := range []string{"no GPU", "not permitted", "", "limited to 300 W"} {
		if !strings.Contains(result.Rows[i].Detail, want) {
			t.Errorf("no %q in %+v", want, result.Rows[i])
		}
	}
	if sides := result.Comparison.Sides; result.OK || len(sides) != 1 || sides[0].Name != "power_limit_watts=300" {
		t.Errorf("OK: %v, sides %+v", result.OK, sides)
	}
}

func TestInterruptAndRivals(t *testing.T) {
	dir, out := withArm(t)
	s := load(t, dir, "repetitions = 2\nbase = {kind = 'fake', fake.act = 'wait'}")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var result *Result
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = s.Run(ctx, out, Options{})
		done <- err
	}()
	for _, err := os.Stat(filepath.Join(dir, "waiting")); err != nil; _, err = os.Stat(filepath.Join(dir, "waiting")) {
		select {
		case err := <-done:
			t.Fatalf("it ended early: %v, %+v", err, result)
		case <-time.After(20 * time.Millisecond):
		}
	}

	if _, err := s.Run(t.Context(), out, Options{}); !errors.Is(err, ErrBusy) {
		t.Errorf("a second sweep: %v", err)
	}
	if status, err := s.RunRow(t.Context(), out, idsOf(s)[0], Options{}); err != nil || status.State != Running {
		t.Errorf("the running row again: %+v, %v", status, err)
	}
	statuses, _ := s.Status(t.Context(), out)
	wantStates(t, statuses, Running, Pending)
	summary, err := s.Summarize(t.Context(), out)
	if err != nil || summary.OK {
		t.Fatalf("%+v, %v", summary, err)
	}
	wantStates(t, summary.Rows, Running, Pending)

	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	wantStates(t, result.Rows, Aborted, Pending)
	if _, err := os.Stat(filepath.Join(dir, "closed")); err != nil {
		t.Errorf("the arm did not get to close its row: %v", err)
	}
}

func TestAnEditedSweepKeepsOnlyItsUnchangedRows(t *testing.T) {
	dir, out := withArm(t)
	run(t, load(t, dir, "base = {kind = 'fake', fake.rate = 100}"), out, Finished)
	result := run(t, load(t, dir, "base.kind = 'fake'\nmatrix.fake.rate = [100, 90]\ncompare.fail_below = 0.5"), out, Finished, Finished)
	if c := result.Comparison; !result.Rows[0].Skipped || result.Rows[1].Skipped || c.Sides[0].Name != "fake.rate=100" || c.Gate.Passed || result.OK {
		t.Errorf("%+v\n%+v", result, c)
	}
}

func TestNothingRunsIfAProgramOrAModelIsMissing(t *testing.T) {
	dir := t.TempDir()
	out := filepath.Join(dir, "out")
	_, err := load(t, dir, "base = {kind = 'fake', model = 'absent.gguf'}").Run(t.Context(), out, Options{})
	if _, statErr := os.Stat(out); err == nil || statErr == nil || !strings.Contains(err.Error(), "absent.gguf") || !strings.Contains(err.Error(), "install it") {
		t.Errorf("%v; the folder: %v", err, statErr)
	}
}

// echoArguments stands for benchrow in a printed or submitted command.
const echoArguments = "#!/bin/sh\nprintf '%s\\n' \"$@\"\n"

func shell(t *testing.T, script string, env ...string) []string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
	cmd.Env = append(os.Environ(), env...)
	text, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

func TestCommandsNameAFrozenPlan(t *testing.T) {
	dir, _ := withArm(t)
	out := filepath.Join(dir, `it's $HOME "x"; {}`)
	s := load(t, dir, "before = 'echo ran >> order'\nbase = {kind = 'fake', api_key = 'hunter2'}\nmatrix.threads = [1, 2]")
	rows, _, err := s.Commands(out, write(t, filepath.Join(dir, "bench row"), echoArguments))
	if err != nil || len(rows) != 2 || strings.Contains(rows[1], "hunter2") {
		t.Fatal(rows, err)
	}
	args := shell(t, rows[1])
	if diff := cmp.Diff([]string{"sweep", args[1], "--out", out, "--row", idsOf(s)[1]}, args); diff != "" {
		t.Fatal(diff)
	}
	write(t, filepath.Join(dir, "night.toml"), "edited")
	frozen, err := Load(args[1])
	if err != nil {
		t.Fatal(err)
	}
	for _, skipped := range []bool{false, true} {
		if status, err := frozen.RunRow(t.Context(), out, args[5], Options{}); err != nil || !status.Valid() || status.Skipped != skipped {
			t.Errorf("%+v, %v", status, err)
		}
	}
	if ran := lines(t, filepath.Join(dir, "order")); len(ran) != 1 {
		t.Errorf("the before-command ran %d times", len(ran))
	}
	if _, err := Load(write(t, args[1], "{}")); err == nil {
		t.Error("an edited plan was read")
	}
	if _, _, err := s.Commands(filepath.Join(dir, "two\nlines"), "benchrow"); err == nil {
		t.Error("a command of two lines")
	}
}

// scripts/slurm-check tests against the real Slurm.
func TestSubmitSplitsArraysAndLeavesOutFinishedRows(t *testing.T) {
	dir, out := withArm(t)
	s := load(t, dir, "base = {kind = 'fake', cards = [0, 1]}\nmatrix.threads = [1, 2, 3, 4]\nslurm.options = ['--time=5']")
	ids := idsOf(s)
	if _, err := s.RunRow(t.Context(), out, ids[1], Options{}); err != nil {
		t.Fatal(err)
	}
	bin := filepath.Join(dir, "bin")
	write(t, filepath.Join(bin, "scontrol"), "#!/bin/sh\necho 'MaxArraySize   = 2'\n")
	write(t, filepath.Join(bin, "sbatch"), `#!/bin/sh
cd "${0%/*}"; echo "$*" >> calls; n=$(grep -c . calls); cat > "script$n"; echo "$n;cluster"`)
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	sub, err := s.Submit(t.Context(), out, write(t, filepath.Join(dir, "benchrow"), echoArguments), "--qos=low", "--cpus-per-task=32")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(&Submission{Rows: []string{ids[0], ids[2], ids[3]}, Arrays: []string{"1", "2"}, Closing: "3"}, sub); diff != "" {
		t.Fatal(diff)
	}
	calls := lines(t, filepath.Join(bin, "calls"))
	for i, wants := range []string{"--exclusive --mem=0 --cpus-per-task=32 --gres=gpu:2 --requeue --time=5 --qos=low --array=0-1", "--array=0-0", "--qos=low --dependency=afterany:1:2"} {
		for want := range strings.FieldsSeq(wants) {
			if !slices.Contains(strings.Fields(calls[i]), want) {
				t.Errorf("no %s in %s", want, calls[i])
			}
		}
	}
	if strings.Contains(calls[2], "--cpus") || strings.Contains(calls[2], "--mem") {
		t.Errorf("the summary asks for a row's hardware: %s", calls[2])
	}
	for _, task := range [][3]string{{"1", "0", ids[0]}, {"1", "1", ids[2]}, {"2", "0", ids[3]}, {"3", "", "--summarize"}} {
		args := shell(t, strings.Join(lines(t, filepath.Join(bin, "script"+task[0])), "\n"), "SLURM_ARRAY_TASK_ID="+task[1])
		if args[len(args)-1] != task[2] {
			t.Errorf("task %q runs %q", task, args)
		}
	}
}
