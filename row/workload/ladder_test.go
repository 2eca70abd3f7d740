package workload

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/test/testenv"
)

func probes(count int, salt string) []Prompt {
	var prompts []Prompt
	for _, kind := range []ProbeKind{WarmUp, Decode, Prefill, TTFT, Concurrent} {
		for n := range count {
			prompts = append(prompts, Probe(kind, n, salt))
		}
	}
	return prompts
}

// Rows are compared by prompt digest, so new bytes need a new Generator.
func TestPromptsArePinnedToTheGenerator(t *testing.T) {
	var all []byte
	for _, p := range slices.Concat(Ladder([]int{64, 4096, 32768}, 2, ""), Ladder([]int{512}, 1, "salt"), probes(2, "")) {
		all = append(all, p.Digest().String()...)
	}
	const want = "ladder/v1 6e29422cb3087b5cd6effd16b4ee87e6792fefd83e0d07ba9c791d3b6ee8a942"
	if got := Generator + " " + identity.Sum(all).String(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAPromptDoesNotDependOnTheRestOfItsLadder(t *testing.T) {
	long := Ladder([]int{512, 64, 512}, 3, "s")
	if len(long) != 6 || long[0].Depth != 64 || long[4].Repeat != 1 {
		t.Fatalf("%d prompts, the first of depth %d", len(long), long[0].Depth)
	}
	if Ladder([]int{512}, 2, "s")[1].Digest() != long[4].Digest() {
		t.Error("the same depth, repeat and salt gave other bytes")
	}
}

func TestNoTwoPromptsShareATitle(t *testing.T) {
	seen := map[string]string{}
	for _, salt := range []string{"", "a", "b"} {
		for _, p := range slices.Concat(Ladder([]int{32, 64, 300, 3000}, 12, salt), probes(30, salt)) {
			title, _, _ := strings.Cut(p.Text(), "\n")
			if other, ok := seen[title]; ok {
				t.Errorf("%s and %s both open with %q", other, p.Name, title)
			}
			seen[title] = p.Name
		}
	}
}

func TestDepthIsTheTokenCount(t *testing.T) {
	tool := testenv.Tool(t, "llama-tokenize")
	prompts := append(Ladder([]int{MinDepth, 64, 100, 1000, 4096}, 3, ""), Ladder([]int{131072}, 1, "")...)
	for _, vocab := range []string{"tiny", "qwen3", "llama-bpe"} {
		t.Run(vocab, func(t *testing.T) {
			// One run for all: a digit occurs in no prompt, and is a token of its own.
			var text strings.Builder
			for _, p := range prompts {
				text.WriteString(p.Text() + "7")
			}
			out, err := exec.Command(tool, "-m", vocabFile(t, vocab), "--ids", "--log-disable", "--no-bos", "--no-escape", "-f", write(t, "text", text.String())).Output()
			if err != nil {
				t.Fatal(err)
			}
			var ids []int
			if err := json.Unmarshal(out, &ids); err != nil {
				t.Fatal(err)
			}
			for _, p := range prompts {
				n := slices.Index(ids, ids[len(ids)-1])
				if ids = ids[n+1:]; n != p.Depth {
					t.Errorf("%s has %d tokens", p.Name, n)
				}
			}
		})
	}
}

func vocabFile(t *testing.T, name string) string {
	var model bytes.Buffer
	if name == "tiny" {
		if err := tinymodel.Write(&model, tinymodel.Options{}); err != nil {
			t.Fatal(err)
		}
		return write(t, "tiny.gguf", model.String())
	}
	f, err := os.Open(testenv.Sample(t, "vocab/"+name+".gguf.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	packed, err := gzip.NewReader(f)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := io.Copy(&model, packed); err != nil {
		t.Fatal(err)
	}
	return write(t, "vocab.gguf", model.String())
}

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTextTellsChatsApart(t *testing.T) {
	chats := [][]Message{
		{{"user", "ab"}},
		{{"system", "ab"}},
		{{"system", "a"}, {"user", "b"}},
		{{"system", "ab"}, {"user", ""}},
		{{"system", "a" + markUser + "b"}},
		{{"system", "a" + markEscape}, {"user", "b"}},
		{{"user", "a"}, {"assistant", "b"}},
		{{"tool", "ab"}},
		{{"toola", "b"}},
	}
	seen := map[identity.Digest]bool{}
	for _, chat := range chats {
		seen[Prompt{Messages: chat}.Digest()] = true
	}
	if len(seen) != len(chats) || !seen[identity.Sum([]byte("ab"))] {
		t.Errorf("%d digests for %d chats, or a lone message is not its own text", len(seen), len(chats))
	}
}
