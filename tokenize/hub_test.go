package tokenize

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/internal/test/testenv"
)

// hubTexts are one long text and many short ones, since a text's start and end have rules of their own.
func hubTexts(seed uint64) []string {
	texts := []string{randomText(nil, seed, 3000), randomText(nil, seed+1, 500), "", " ", "<s>", "<s> a<|im_end|>b </s>  c", "a  1\n\n2.  3"}
	for i := range uint64(60) {
		texts = append(texts, randomText(nil, 1000*seed+i, 6))
	}
	for i, text := range texts {
		texts[i] = strings.ToValidUTF8(text, "")
	}
	return texts
}

func compareWithHub(t *testing.T, path string, texts []string) {
	t.Helper()
	saved := filepath.Join(t.TempDir(), "saved.json")
	cmd := exec.CommandContext(t.Context(), testenv.Tokenizers(t), "-I", "testdata/encode.py")
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(must(json.Marshal(map[string]any{"path": path, "saved": saved, "texts": texts}))), &stderr
	out, err := cmd.Output()
	var want [][]int32
	if err != nil || json.Unmarshal(out, &want) != nil {
		t.Fatalf("tokenizers: %v: %s", err, &stderr)
	}
	for _, path := range []string{path, saved} {
		tok, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		for i, text := range texts {
			if sameIDs(t, tok, tok.Encode(text, Options{BOS: i%2 == 0, NoParseSpecial: i%3 == 1}), want[i]); t.Failed() {
				t.Fatalf("%s, text %d: %+.40q", filepath.Base(path), i, text)
			}
		}
	}
}

func TestEveryShapeAgainstHuggingFace(t *testing.T) {
	for i, s := range shapes() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			texts := hubTexts(uint64(2*i + 1))
			compareWithHub(t, writeFile(t, hubName, s.file(strings.Join(texts, ""), uint64(i))), texts)
		})
	}
}

func TestTrainedTokenizerAgainstHuggingFace(t *testing.T) {
	dir := testenv.Model(t, "smollm2")
	compareWithHub(t, filepath.Join(dir, hubName), append(hubTexts(0), string(must(os.ReadFile("encode.go")))))
	if must(Open(dir)).Digest() != must(Open(filepath.Join(dir, "model.safetensors"))).Digest() {
		t.Error("a folder and a file in it have different tokenizers")
	}
}

func TestHubSpellsWhatWasGenerated(t *testing.T) {
	const text = "the  cafe\u0301 <mask> 你好\n\n12345 😀"
	for _, s := range shapes()[:13] {
		tok := must(parseHub(s.file(text, 0), patience))
		e := newEncoder(tok, 0)
		e.generated = true
		e.encode(text, true)
		if back, r := must(tok.Decode(e.ids)), tok.Recount(text); back != text || r.Fewest > r.Tokens {
			t.Errorf("%s: %q came back, with %+v", s.name, back, r)
		}
	}
}

// Falcon's files have this, which tokenizers read until 1.0. To Digits, the byte B2 is then "²".
func TestStagesAfterByteLevel(t *testing.T) {
	file := `{"pre_tokenizer":` + sequence("pretokenizers", bytesGPT2, `{"type":"Digits","individual_digits":true}`) +
		`,"model":{"vocab":{"Ġ":0,"1":1,"Ã":2,"²":3,"©":4,"Ġ1":5,"Ã²":6,"Ã©":7},"merges":["Ġ 1","Ã ²","Ã ©"]}}`
	tok := must(parseHub([]byte(file), patience))
	sameIDs(t, tok, tok.Encode("òé 1", Options{}), []int32{2, 3, 7, 0, 1})
}

const leastHub = `{"version":"1.0","normalizer":null,"pre_tokenizer":null,"post_processor":null,"added_tokens":[],
	"model":{"type":"BPE","vocab":{"a":0,"b":1,"ab":2},"merges":["a b"]}}`

func TestHubDigest(t *testing.T) {
	digest := func(old, with string) string {
		return must(Open(writeFile(t, "blob", []byte(strings.Replace(leastHub, old, with, 1))))).Digest()
	}
	plain := digest("", "")
	if plain != digest(`"a b"`, `["a", "b"]`) || plain != must(Open(writeFile(t, hubName, []byte(byteOrderMark+leastHub)))).Digest() {
		t.Error("the way a file is written changes its digest")
	}
	for old, with := range map[string]string{
		`"a b"`: ``, `"normalizer":null`: `"normalizer":{"type":"NFC"}`, `"pre_tokenizer":null`: `"pre_tokenizer":{"type":"Digits"}`,
		`[]`: `[{"content":"ab"}]`, `"vocab"`: `"ignore_merges":true,"vocab"`,
	} {
		if plain == digest(old, with) {
			t.Errorf("%s in place of %s leaves the digest", with, old)
		}
	}
}

func TestHubRefusals(t *testing.T) {
	const doubles = `{"type":"Replace","pattern":{"String":"a"},"content":"aaaaaaaa"}`
	for _, c := range []struct {
		old, with, want string
		unsupported     bool
	}{
		{`"BPE"`, `"WordPiece"`, `model "WordPiece"`, true},
		{`"type":"BPE","vocab":{"a":0,"b":1,"ab":2}`, `"vocab":[["a",-1]]`, `model "Unigram"`, true},
		{`"vocab"`, `"dropout":0.1,"vocab"`, "dropout", true},
		{`"vocab"`, `"end_of_word_suffix":"</w>","vocab"`, "end_of_word_suffix", true},
		{`"1.0"`, `"3.0"`, `version "3.0"`, true},
		{`"normalizer":null`, `"normalizer":` + sequence("normalizers", `{"type":"Precompiled"}`), `normalizer "Precompiled"`, true},
		{`"normalizer":null`, `"normalizer":` + sequence("normalizers", doubles, doubles, doubles), "times as long", true},
		{`"pre_tokenizer":null`, `"pre_tokenizer":{"type":"UnicodeScripts"}`, `pre_tokenizer "UnicodeScripts"`, true},
		{`"pre_tokenizer":null`, `"pre_tokenizer":` + splitting(`[[:alpha:]]`, isolated, false), `[[:alpha:]]`, true},
		{`"pre_tokenizer":null`, `"pre_tokenizer":` + splitting(`\h+`, isolated, false), `\h is not known`, true},
		{`"post_processor":null`, `"post_processor":{"type":"Other"}`, `post_processor "Other"`, true},
		{`"post_processor":null`, `"post_processor":` + strings.Replace(startsWithS, "[1]", "[9]", 1), "id 9", false},
		{`"a b"`, `"b a"`, "merge 0", false},
		{`"a b"`, `"ab"`, "not two tokens", false},
		{`"ab":2`, `"ab":1`, "two tokens have the id 1", false},
		{`"ab":2`, `"ab":2,"a":3`, "twice", false},
		{`"ab":2`, `"ab":2000000000`, "limit", false},
		{`"ab"`, `"` + strings.Repeat("a", maxTokenBytes+1) + `"`, "limit", false},
		{`]}}`, ``, "cut off", false},
		{`"model"`, `"other"`, "not a tokenizer.json", false},
		{`{`, "version https://git-lfs.github.com/spec/v1\n", "git lfs pull", false},
	} {
		_, err := Open(writeFile(t, hubName, []byte(strings.Replace(leastHub, c.old, c.with, 1))))
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrUnsupported) != c.unsupported {
			t.Errorf("%.80s: got %v, want %s", c.with, err, c.want)
		}
	}
	if _, err := Open(filepath.Dir(writeFile(t, "tokenizer_config.json", nil))); err == nil || !strings.Contains(err.Error(), "save_pretrained") {
		t.Errorf("a folder without the file: %v", err)
	}
}

func TestBacktrackingIsStopped(t *testing.T) {
	file := strings.Replace(leastHub, `"pre_tokenizer":null`, `"pre_tokenizer":`+splitting(`(a|aa)+(?=b)`, isolated, false), 1)
	tok := must(parseHub([]byte(file), 100*time.Millisecond))
	if tok.Count(strings.Repeat("a", 200)); tok.Err() == nil || !strings.Contains(tok.Err().Error(), "(a|aa)+") {
		t.Errorf("got %v", tok.Err())
	}
}

// Each run would take minutes if its rule were quadratic.
func TestLongRunsUnderLookahead(t *testing.T) {
	for pre, unit := range map[string]string{"superbpe": "7", "tiny_aya": "7", "deepseek-llm": " ", "exaone-moe": "a "} {
		tok := must(FromMetadata(metadata(pairKeys(pre, "xy"))))
		if text := strings.Repeat(unit, 100_000) + "你"; tok.Count(text) != len(text) || tok.Err() != nil {
			t.Errorf("%s: %d tokens, %v", pre, tok.Count(text), tok.Err())
		}
	}
}

func FuzzHub(f *testing.F) {
	f.Add([]byte(leastHub), "ab")
	for _, s := range shapes() {
		s.model = strings.Replace(s.model, fallsBack, `"byte_fallback":true,`, 1)
		f.Add(s.file("a b", 0), "It's 12345 <mask> ÉCOLE\r\n你好</s> \xff")
	}
	f.Fuzz(func(t *testing.T, file []byte, text string) {
		tok, err := parseHub(file, 100*time.Millisecond)
		if err != nil {
			return
		}
		tok.Digest()
		tok.Recount(text)
		must(tok.Decode(tok.Encode(text, Options{BOS: true})))
	})
}
