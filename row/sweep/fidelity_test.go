package sweep

import (
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/each"
)

func TestWhichIsTheReference(t *testing.T) {
	for text, want := range map[string]string{
		`matrix.model = ["m:8b-q4_K_M", "m:8b-fp16", "m:8b-q8_0"]`:                                     "model=m:8b-fp16",
		`matrix.model = ["m-IQ2_XS.gguf", "m-Q6_K.gguf", "qwen3:14b"]`:                                 "model=m-Q6_K.gguf",
		`matrix = {model = ["a-4bit", "a-8bit"], kv_type = ["q4_0", "f16", "q8_0"]}`:                   "model=a-8bit kv_type=f16",
		`matrix.kv_type = ["q4_0", "q8_0"]`:                                                            "kv_type=q8_0",
		"fidelity_reference = 'a-q4'\nmatrix = {model = ['a-q4', 'a-q8'], kv_type = ['q8_0', 'bf16']}": "model=a-q4 kv_type=bf16",
		"base.fidelity = true\nmatrix.threads = [1, 2]":                                                "threads=1",
		"matrix.threads = [1, 2]":                                                                      "",
		"fidelity_reference = 'none'\nmatrix.kv_type = ['q4_0', 'q8_0']":                               "",
	} {
		if reference, _ := load(t, t.TempDir(), "base.kind = 'fake'\n"+text).referenceJob(); reference.Label != want {
			t.Errorf("%s: got %q", text, reference.Label)
		}
	}
}

func TestFidelityThatCannotBeMeant(t *testing.T) {
	for text, want := range map[string]string{
		"fidelity_reference = 'q9'":                           "no configuration's label",
		"fidelity_reference = 'none'\nbase.fidelity = true":   "drop one",
		"matrix.fidelity = [true, false]\nmatrix.batch = [1]": "cannot vary",
		"base.fidelity_to = 'absent'":                         "sealed bundle",
		"base.limit = 2":                                      "neither",
		"base.least_fidelity = 2":                             "from 0 to 1",
	} {
		if _, err := Load(write(t, t.TempDir()+"/s.toml", "base.kind = 'fake'\n"+text), arms("arm")...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestFidelityLeavesTheTimedRowsTheirIDs(t *testing.T) {
	const matrix = "repetitions = 3\nbase.kind = 'fake'\nmatrix.kv_type = ['q8_0', 'f16']\n"
	dir := t.TempDir()
	without, with := load(t, dir, matrix+"fidelity_reference = 'none'"), load(t, dir, matrix+"base.limit = 2")
	if got, want := strings.Join(idsOf(with)[1:7], " "), strings.Join(idsOf(without), " "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	order := each.Map(with.jobs(), func(j job) string { return strings.TrimPrefix(j.Label, "kv_type=") + string(j.Role) })
	if got := strings.Join(order, " "); got != "f16reference q8_0 f16 f16 q8_0 q8_0 f16 q8_0score f16floor" {
		t.Error(got)
	}
}

func TestTheEstimateLearnsFromFinishedRows(t *testing.T) {
	s, card := load(t, t.TempDir(), "repetitions = 3\ncooldown = '10s'\nbase.kind = 'fake'\nmatrix.suite = ['quick', 'standard']"), pace{"a card", 500e9, 40, true}
	jobs := s.jobs()
	if quick, standard := card.guess(jobs[0]).Minutes(), card.guess(jobs[1]).Minutes(); quick < 1.5 || quick > 2.5 || standard < 12 || standard > 19 {
		t.Errorf("the suites are said to take 2 and 15 minutes, and their tokens give %.1f and %.1f", quick, standard)
	}
	e := s.estimate(card, jobs, []Status{{State: Finished, took: time.Minute}, {State: Finished, took: 5 * time.Minute}}, 2)
	if e.Rows != 4 || e.Seconds != 2*60+2*300+3*10 || !strings.Contains(e.String(), "about 12 minutes") {
		t.Errorf("%#v", e)
	}
}
