package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/ollama"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/publish"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/armcmd"
)

func TestPublishCommand(t *testing.T) {
	dir, site := shortBundle(t, "heron,17"), filepath.Join(t.TempDir(), "site")
	showRun(t, 1, "--allow-simulated", "publish", dir, "--out", site)
	showRun(t, 2, "--sign is empty", "publish", dir, "--out", site, "--sign", "")
	showRun(t, 2, "signing key", "publish", dir, "--out", site, "--sign", site+".key")
	showRun(t, 2, "too short", "publish", dir, "--out", site, "--hide", "a")
	out := showRun(t, 0, "hidden-0: valid, SIMULATED", "publish", dir, "--out", site, "--allow-simulated", "--hide", "heron,17")
	if !regexp.MustCompile(`hidden value +heron,17 +hidden-0 +1`).MatchString(out) {
		t.Errorf("the replaced value is not listed:\n%s", out)
	}
	showRun(t, 2, "never overwritten", "publish", dir, "--out", site, "--allow-simulated")

	var result publish.Result
	out = showRun(t, 0, "engine.log was left out", "publish", dir, "--out", site+"2", "--allow-simulated", "--no-texts", "--json")
	if err := json.Unmarshal([]byte(out), &result); err != nil || len(result.Rows) != 1 {
		t.Fatalf("%v in %s", err, out)
	}
	showRun(t, 0, "could not be redone", "verify", filepath.Join(result.Dir, result.Rows[0].Folder+".zip"))
}

func TestPublishARealOllamaRow(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("engines are launched on Linux only")
	}
	const key, note = "Zk81-planted-Qv77", "heron-17-notes"
	t.Setenv("PATH", strings.Join([]string{filepath.Dir(testenv.Tool(t, "ollama")), filepath.Dir(testenv.Tool(t, "bwrap")), os.Getenv("PATH")}, ":"))
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	dir, site := filepath.Join(t.TempDir(), "home", "marisolq", "row"), filepath.Join(t.TempDir(), "site")
	arm := armcmd.Arm{Name: "ollama-row", Engine: func(context.Context) (runner.Engine, error) { return ollama.New(ollama.Options{}), nil }}
	var stderr strings.Builder
	arm.Run(t.Context(), []string{"ollama-row", "--demo", "--depths", "64", "--repeats", "1", "--out", dir,
		"--label", "for marisolq", "--env", "OLLAMA_API_KEY=" + key, "--env", "OLLAMA_NOTE=" + note}, nil, io.Discard, &stderr)
	original, err := row.Verify(t.Context(), dir, row.VerifyOptions{})
	if err != nil || !original.OK || original.Row.State != row.Ended {
		t.Fatalf("the row did not run: %v\n%s", err, stderr.String())
	}
	log, _ := os.ReadFile(filepath.Join(dir, "engine.log"))
	logged := regexp.MustCompile(`(?s)ssh-ed25519 (\S+).*Listening on (\S+)`).FindStringSubmatch(string(log))
	if logged == nil || !strings.Contains(string(log), note) {
		t.Fatalf("Ollama did not log its key, its address and its environment:\n%.2000s", log)
	}

	showRun(t, 0, "public key", "publish", dir, "--out", site)
	folder := filepath.Join(site, original.Row.ID)
	showRun(t, 0, string(original.Row.Verdict), "verify", folder, folder+".zip")
	files, _ := filepath.Glob(filepath.Join(folder, "*"))
	for _, file := range append(files, filepath.Join(site, publish.IndexFile), filepath.Join(site, publish.TableFile)) {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		host := original.Row.Host
		for _, value := range []string{key, note, "marisolq", logged[1], logged[2], `"` + host.Hostname + `"`, `"` + host.Home + `"`, "stat_key"} {
			if value != `""` && value != `"localhost"` && value != `"/"` && strings.Contains(string(data), value) {
				t.Errorf("%s still holds %s", filepath.Base(file), value)
			}
		}
	}
}
