package projecttest

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/demo/stratasim"
	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/nvmlstub"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row/publish"
)

// shim stands in for a command of a row. Demos and logs go to the real one as
// they are. A row of a user's own model or server gets as far as its preflight,
// on two stand-in cards, and must not be refused.
const shim = `#!/bin/bash
case " $* " in
  *" --demo "* | " inspect "*) exec %[1]q "$@" ;;
esac
exec env %[2]s %[1]q "$@" --dry-run
`

// servers start what a user of each command has running at $HOST:$PORT.
var servers = map[string]string{
	"ollama-row": "env OLLAMA_HOST=$HOST:$PORT OLLAMA_NO_CLOUD=1 OLLAMA_NOPRUNE=1 CUDA_VISIBLE_DEVICES=-1 ollama serve",
	"llama-row":  "llama-server --offline -m model.gguf -c 8192 -np 1 -t 1 --host $HOST --port $PORT",
	"strata-row": "env -C Strata $REAL/strata-row " + stratasim.Arg + " --engine strata --config strata-iq3_s.json --host $HOST --port $PORT",
}

var serverURL = regexp.MustCompile(`--url \S+`)

// startServer starts the server of a row's command, and returns its address.
func startServer(t *testing.T, name, home, real string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, listener.Close())
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	url := "http://" + listener.Addr().String()
	if servers[name] == "" {
		t.Fatalf("there is no server for %s", name)
	}
	server := exec.CommandContext(t.Context(), "bash", "-c", "exec "+servers[name]+" >server.out 2>&1")
	server.Dir, server.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "REAL=" + real, "HOST=" + host, "PORT=" + port}
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	server.Cancel = func() error { return syscall.Kill(-server.Process.Pid, syscall.SIGKILL) }
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // it was killed
	for range 1200 {
		if reply, err := http.Get(url + "/health"); err == nil {
			if reply.Body.Close(); reply.StatusCode != http.StatusServiceUnavailable {
				return url
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
	t.Fatalf("the server for %s did not start:\n%s", name, read(t, home, "server.out"))
	return ""
}

// Lines that need other tools, or that CI runs itself.
var notRun = regexp.MustCompile(`^(#|make |go |scripts/|jq |BENCHROW_KILLS=)`)

// steps returns the commands of a page's shell blocks, and then those of its workflows.
func steps(page string) (lines []string) {
	for line := range strings.Lines(strings.Join(blocks(page, "sh"), "")) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	for line := range strings.Lines(strings.Join(blocks(page, "yaml"), "")) {
		if command, found := strings.CutPrefix(strings.TrimSpace(line), "- run: "); found {
			lines = append(lines, command)
		}
	}
	return lines
}

func TestCommandsInTheManualRun(t *testing.T) {
	useTools(t)
	real, shims := build(t, "./cmd/..."), t.TempDir()
	cards := nvmlstub.New(t, nvmlstub.TwoCards()).Env(nvmlstub.Build(t, nvmlstub.Options{}))
	for _, name := range []string{"ollama-row", "llama-row", "strata-row"} {
		put(t, shims, name, fmt.Sprintf(shim, filepath.Join(real, name), "-u CUDA_VISIBLE_DEVICES "+strings.Join(cards, " ")))
	}
	check(t, os.Symlink(filepath.Join(real, "benchrow"), filepath.Join(shims, "benchrow")))

	all := pages(t)
	var inGuides []string // which TestTrainedGuides runs
	for name := range guides {
		inGuides = append(inGuides, steps(all[guidesDir+name+".md"])...)
	}
	for name, page := range all {
		lines := slices.DeleteFunc(steps(page), func(line string) bool {
			return notRun.MatchString(line) || (name == "README.md" || strings.HasPrefix(name, guidesDir)) && slices.Contains(inGuides, line)
		})
		if name == "docs/sweeps.md" {
			lines = append(lines, "benchrow sweep night.toml --out night --dry-run", "benchrow sweep night.toml --out night --print")
		}
		if len(lines) == 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			home := usersHome(t, name)
			put(t, home, "night.toml", strings.Join(blocks(page, "toml"), ""))
			for _, line := range lines {
				if serverURL.MatchString(line) {
					line = serverURL.ReplaceAllString(line, "--url "+startServer(t, filepath.Base(strings.Fields(line)[0]), home, real))
				}
				cmd := exec.Command("bash", "-o", "pipefail", "-c", line)
				cmd.Dir = home
				cmd.Env = append(os.Environ(), "HOME="+home, "XDG_CACHE_HOME=", "OLLAMA_MODELS=", "PATH="+shims+":"+os.Getenv("PATH"))
				out, err := cmd.CombinedOutput()
				passed := err == nil
				if strings.Contains(line, "STRATASIM_FAULT") { // which is meant to fail
					passed = cmd.ProcessState.ExitCode() == 1 && strings.Contains(string(out), "stream-incomplete")
				}
				if !passed {
					t.Errorf("%s\n%v\n%s", line, err, out)
				}
			}
		})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, dir, name, text string) {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o755))
}

func copyBundle(t *testing.T, home, name string, o rowtest.Options) string {
	o.ID, o.NotSimulated = name, true
	dir := filepath.Join(home, "rows", name)
	check(t, os.CopyFS(dir, os.DirFS(rowtest.Bundle(t, rowtest.Journal(t, o)))))
	return dir
}

// usersHome makes a home folder with the files that a page speaks of. Every model is the tiny one.
func usersHome(t *testing.T, page string) string {
	home := t.TempDir()
	shell := func(script string) {
		cmd := exec.Command("bash", "-ec", script)
		cmd.Dir, cmd.Env = home, append(os.Environ(), "HOME="+home)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
	}
	check(t, os.CopyFS(filepath.Join(home, "examples"), os.DirFS(filepath.Join(testenv.Root(), "examples"))))
	var model strings.Builder
	check(t, tinymodel.Write(&model, tinymodel.Options{}))
	weights, config := identity.Sum([]byte(model.String())), identity.Sum([]byte("{}"))
	manifest := fmt.Sprintf(`{"config":{"digest":"sha256:%s"},"layers":[{"mediaType":"application/vnd.ollama.image.model","digest":"sha256:%s"}]}`, config, weights)
	library := ".ollama/models/manifests/registry.ollama.ai/library/"
	for name, text := range map[string]string{
		"model.gguf": model.String(), "big.gguf": model.String(), "small.gguf": model.String(), "moe.gguf": model.String(), "qwen3-8b.gguf": model.String(),
		".ollama/models/blobs/sha256-" + weights.String(): model.String(), ".ollama/models/blobs/sha256-" + config.String(): "{}",
		library + "qwen3/8b": manifest, library + "mistral/v0.1": manifest,

		"Strata/serve/server.py": "", "Strata/data/expert-profile.bin": "", "strata-build/strata": "", "strata-data/mtp/rt/draft.bin": "",
		"strata-data/models/IQ3_S-00001-of-00002.gguf": model.String(), "strata-data/models/IQ3_S-00002-of-00002.gguf": "",
		"Strata/strata-iq3_s.json": `{"exe": "../strata-build/strata", "cwd": "` + home + `/Strata", "tokenizer": "packs/iq3_s/tokenizer", "args": ["--native", "../model.gguf"]}`,
		"Strata/strata-iq3_s.log":  "strata serve: prompt 4096 tokens = 0 reused + 4096 read in 900 ms (4551.1 tok/s), 256 generated in 1000 ms (256.0 tok/s), drafts accepted 150 of 240, 1 checkpoints\n",

		"published/ollama-row.json": read(t, testenv.Root(), "row", "legacy", "testdata", "ollama.json"),
	} {
		put(t, home, name, text)
	}
	for _, pack := range []string{"Strata/packs", "Strata-data/packs", "strata-data/packs"} {
		check(t, tinymodel.Vocabulary().WriteStrata(filepath.Join(home, pack, "iq3_s", "tokenizer")))
	}

	var first rowtest.Options
	if page == "docs/llama-server.md" { // where it is the reference of a row with the default ladder
		first.Depths = []int{512, 4096}
	}
	copyBundle(t, home, "ollama-1", first)
	switch page {
	case "docs/spec.md": // The example asks for a commit of Strata's, and for a fence that not every user may set up.
		shell(`git init -q Strata; git -C Strata add .; git -C Strata -c user.name=test -c user.email=test@example.org commit -qm tree
			echo "CMAKE_HOME_DIRECTORY:INTERNAL=$HOME/Strata" > strata-build/CMakeCache.txt
			sed -i -e "s/^commit = .*/commit = '$(git -C Strata rev-parse HEAD)'/" -e 's/"ip_filter", //' examples/specs/strata.toml`)
	case "docs/guard.md":
		check(t, os.Remove(filepath.Join(copyBundle(t, home, "ollama-20260301-101500-k3fa", rowtest.Options{}), "SHA256SUMS")))
	case "docs/publishing.md", "docs/auditing.md":
		shell(`mkdir .ssh; ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519; echo "lab@example.org $(cat .ssh/id_ed25519.pub)" > allowed_signers`)
	}
	if page == "docs/auditing.md" {
		_, err := publish.Site(t.Context(), []string{filepath.Join(home, "rows", "ollama-1")}, publish.Options{Out: filepath.Join(home, "site"), SignKey: filepath.Join(home, ".ssh", "id_ed25519")})
		check(t, err)
		shell("cp site/ollama-1.zip download.zip")
	}
	return home
}
