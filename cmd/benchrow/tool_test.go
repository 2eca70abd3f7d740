package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/testenv"
)

// runWithInput runs benchrow with text on its standard input.
func runWithInput(t *testing.T, stdin string, args ...string) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	cmd := newCommand()
	cmd.Reader = strings.NewReader(stdin)
	code = command.Run(t.Context(), cmd, append([]string{"benchrow"}, args...), &out, &errs)
	return code, out.String(), errs.String()
}

func TestTokenizeAgreesWithLlamaTokenize(t *testing.T) {
	oracle, dir := testenv.Tool(t, "llama-tokenize"), t.TempDir()
	const text = "<|im_start|>the tower \\n warned,\r\n  é\n"
	model, file := filepath.Join(dir, "tiny.gguf"), filepath.Join(dir, "text")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := tinymodel.WriteFile(model, tinymodel.Options{SPM: true}); err != nil {
		t.Fatal(err)
	}
	// Turn on the model's add_bos_token: the flag's value follows its key and its type.
	data, _ := os.ReadFile(model)
	data[strings.Index(string(data), "add_bos_token")+len("add_bos_token")+4] = 1
	if err := os.WriteFile(model, data, 0o600); err != nil {
		t.Fatal(err)
	}
	var counts []int
	for _, flags := range [][]string{{"--model", model}, {"--model", model, "--no-bos"}} {
		want, err := exec.Command(oracle, append(flags, "--ids", "--log-disable", "--no-escape", "-f", file)...).Output()
		if err != nil {
			t.Fatal(err)
		}
		if code, ids, stderr := runWithInput(t, "", append([]string{"tokenize", file, "--ids"}, flags...)...); code != 0 || ids != string(want) {
			t.Errorf("%v: exit %d, %s%s, want %s", flags, code, ids, stderr, want)
		}
		counts = append(counts, strings.Count(string(want), ",")+1)
		if _, count, stderr := runWithInput(t, text, append([]string{"tokenize", "-"}, flags...)...); count != fmt.Sprintln(counts[len(counts)-1]) {
			t.Errorf("%v: the count of stdin is %s%s, for %s", flags, count, stderr, want)
		}
	}
	if counts[0] != counts[1]+1 {
		t.Errorf("with and without BOS: %v", counts)
	}
	if _, ids, _ := runWithInput(t, "", "tokenize", "--model", model, "--no-bos", "--ids", "-"); ids != "[]\n" {
		t.Errorf("no text gave %q", ids)
	}
	for _, args := range [][]string{{file}, {"--model", model}, {"--model", file, file}, {"--model", model, dir}, {"--model", model, file + ".gone"}} {
		if code, stdout, stderr := runWithInput(t, "", append([]string{"tokenize"}, args...)...); code != command.BadInput || stdout != "" || stderr == "" {
			t.Errorf("%v: exit %d, %q, %q", args, code, stdout, stderr)
		}
	}
}

func TestPinWalksFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.MkdirAll("d/e", 0o700); err != nil {
		t.Fatal(err)
	}
	want := ""
	for _, name := range []string{"d/a b", "d/e/c"} {
		if err := os.WriteFile(name, []byte(name), 0o600); err != nil {
			t.Fatal(err)
		}
		want += fmt.Sprintf("%s  %s\n", identity.Sum([]byte(name)), filepath.FromSlash(name))
	}
	if code, stdout, stderr := runWithInput(t, "", "pin", "d"); code != 0 || stdout != want {
		t.Errorf("exit %d: %s%s", code, stdout, stderr)
	}
	if code, stdout, stderr := runWithInput(t, "", "pin", "gone", "d"); code != command.BadInput || stdout != want || !strings.Contains(stderr, "gone") {
		t.Errorf("with a missing file, exit %d: %s%s", code, stdout, stderr)
	}
}

func TestSchemaPrintsEachThatItLists(t *testing.T) {
	_, names, _ := runWithInput(t, "", "schema")
	if !strings.Contains(names, "row\n") {
		t.Errorf("the list is %q", names)
	}
	for name := range strings.FieldsSeq(names) {
		if code, text, _ := runWithInput(t, "", "schema", name); code != 0 || !json.Valid([]byte(text)) {
			t.Errorf("%s: exit %d", name, code)
		}
	}
	if code, _, stderr := runWithInput(t, "", "schema", "rows"); code != command.BadInput || !strings.Contains(stderr, "journal") {
		t.Errorf("an unknown name: exit %d, %s", code, stderr)
	}
}
