package llamaserver

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
)

func TestOn(t *testing.T) {
	for given, want := range map[string]bool{
		"": false, "--cache-prompt": true, "--cache-prompt --no_cache_prompt": false, "--no-cache-prompt --cache-prompt": true,
		"LLAMA_ARG_CACHE_PROMPT=1": true, "LLAMA_ARG_CACHE_PROMPT=0": false, "LLAMA_ARG_NO_CACHE_PROMPT=1": false,
	} {
		if got := NewFlags(strings.Fields(given), Variables([]string{given})).On("--cache-prompt"); got != want {
			t.Errorf("%q gives %t", given, got)
		}
	}
}

func TestUsable(t *testing.T) {
	cards := []machine.Device{
		{Vendor: "nvidia", Backends: []row.Backend{row.BackendCUDA, row.BackendVulkan}},
		{Vendor: "amd", Backends: []row.Backend{row.BackendROCm, row.BackendVulkan}},
		{Vendor: "intel", Backends: []row.Backend{row.BackendVulkan}, Integrated: true},
	}
	for library, want := range map[string]string{
		"libggml-cuda.so": "nvidia", "rocm/libggml-hip.so.0": "amd", "libggml-vulkan.so": "nvidia amd intel", "libggml-cpu-haswell.so": "", "llama-server": "nvidia amd",
	} {
		var got []string
		for _, d := range Usable([]identity.File{{Path: library}}, cards) {
			got = append(got, d.Vendor)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s drives %v", library, got)
		}
	}
}

func TestAStaticBuildIsKnownByItsRuntime(t *testing.T) {
	shell, err := os.ReadFile("/bin/sh")
	if err != nil || !bytes.Contains(shell, []byte("libc.so.6\x00")) {
		t.Skip("it needs a shell that links to glibc")
	}
	for library, want := range map[string]string{"libc.so.6": "[] false", "libcuda.s": "[cuda] true", "libvulkan": "[vulkan] true"} {
		path := filepath.Join(t.TempDir(), "llama-server")
		if err := os.WriteFile(path, bytes.ReplaceAll(shell, []byte("libc.so.6"), []byte(library)), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(Backends([]identity.File{{Role: row.RoleEngine, Path: path}})); got != want {
			t.Errorf("a program that needs %s gives %s", library, got)
		}
	}
}

func TestAConfigFileIsPinned(t *testing.T) {
	home := t.TempDir()
	path := filepath.Join(home, ".config", "llama.cpp", "config.ini")
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("threads = 3\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	system, _ := Configs(nil) // this machine may have one
	for _, env := range []map[string]string{{"HOME": home}, {"XDG_CONFIG_HOME": filepath.Join(home, ".config")}} {
		if files, findings := Configs(env); len(files) != len(system)+1 || files[len(system)].Path != path || len(findings) != len(files) {
			t.Errorf("%v gives %v and %v", env, files, findings)
		}
	}
}

func TestALevelIsReadFromTheTemplate(t *testing.T) {
	heeds := func(level row.ThinkLevel) string {
		if level == "" {
			level = "medium"
		}
		return "Reasoning: " + string(level)
	}
	for name, c := range map[string]struct {
		asked  row.ThinkLevel
		render func(row.ThinkLevel) string
		want   row.Ran
		errors int
	}{
		"heeded":              {"high", heeds, row.Ran{ThinkLevel: "high", RenderedTemplate: "Reasoning: high"}, 0},
		"the model's default": {"", heeds, row.Ran{ThinkLevel: "medium", RenderedTemplate: "Reasoning: medium"}, 0},
		"without effect":      {"high", func(row.ThinkLevel) string { return "same" }, row.Ran{RenderedTemplate: "same"}, 1},
		"not rendered":        {"high", func(row.ThinkLevel) string { return "" }, row.Ran{}, 0},
	} {
		var ran row.Ran
		findings := ReadTemplate(true, c.asked, c.render).Describe(&ran)
		if diff := cmp.Diff(c.want, ran); diff != "" || len(findings) != c.errors {
			t.Errorf("%s: %v %s", name, findings, diff)
		}
	}
}
