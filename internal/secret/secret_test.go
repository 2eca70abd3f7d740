package secret

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	for name := range strings.FieldsSeq(`DB_PASS GH_PAT OLLAMA_AUTH MYSQL_PWD PGPASSWORD HF_TOKEN my_token apiKey API_KEY_2 AUTH_HEADER SECRET_KEY_BASE
		LLAMA_PASSWORD_ADMIN AWS_SECRET_ACCESS_KEY SSH_PASSPHRASE REGISTRY_CREDS SESSION_COOKIE --api-key --api-keys --db-pass --auth --token -hft X-Api-Key`) {
		if !IsSetting(name, "FAKE011x") {
			t.Errorf("%s names a secret", name)
		}
	}
	for name := range strings.FieldsSeq(`PWD OLDPWD PATH SSH_AUTH_SOCK TOKENIZERS_PARALLELISM --max-tokens --token-budget --api-key-file --no-auth --tokenizer
		GGML_CUDA_NO_PINNED --bypass --pattern --keep key_length PASSWORD_FILE author`) {
		if IsSetting(name, "FAKE011x") {
			t.Errorf("%s names no secret", name)
		}
	}
	for _, pair := range []string{"OLLAMA_AUTH=1", "OLLAMA_AUTH=false", "--pass=2", "HF_TOKEN=", "HF_TOKEN=[secret]", "HF_TOKEN=secret-3"} {
		if name, value, _ := strings.Cut(pair, "="); IsSetting(name, value) {
			t.Errorf("%s holds no secret", pair)
		}
	}
}

func TestSettingsAreHiddenWhereverTheyReturn(t *testing.T) {
	for _, c := range []struct {
		given      []string
		text, want string
	}{
		{[]string{"DB_PASS=two words"}, "with two words, or two+words", "with [secret], or [secret]"},
		{[]string{"GH_PAT=abc"}, "env GH_PAT=abc abcd\nabc d", "env GH_PAT=[secret] abcd\nabc d"},
		{[]string{"-H", "Authorization: Bearer Zk81Qv77"}, "bad token Zk81Qv77", "bad token [secret]"},
		{[]string{"HEADERS=X-Api-Key: Zk81Qv77"}, "Zk81Qv77", "[secret]"},
		{[]string{"X_AUTH=Basic dTpwYXNz"}, "sent dTpwYXNz", "sent [secret]"},
		{[]string{"--api-key", "-dash-first"}, "-dash-first", "[secret]"},
		{[]string{"--api-key", "first-key,second-key"}, "second-key is wrong", "[secret] is wrong"},
		{[]string{"--api-key=a\"b<c>d"}, `"a\"b<c>d" "a\"b\u003cc\u003ed"`, `"[secret]" "[secret]"`},
		{[]string{`--config={"db":{"password":"Zk81Qv77"}}`}, "Zk81Qv77", "[secret]"},
		{[]string{"PROXY=http://me:p@ss@proxy.invalid"}, "via http://me:p@ss@proxy.invalid p@ss", "via http://me:[secret]@proxy.invalid p@ss"},
		{[]string{"--from=https://hub.invalid/m?sig=Zk81Qv77&n=1"}, "Zk81Qv77&n=1", "[secret]&n=1"},
		{[]string{"NOTE=hf_" + strings.Repeat("a1", 12)}, "hf_" + strings.Repeat("a1", 12), "[secret]"},
		{[]string{"A_KEY=abcdefgh", "B_KEY=efghijkl", "C_KEY=secret"}, "abcdefghijkl [secret]", "[secret] [secret]"},
		{[]string{"OLLAMA_AUTH=1", "--meter", "nut://ups@localhost"}, "1", "1"},
	} {
		if got := (Set{}).WithSettings(c.given...).Hide(c.text); got != c.want {
			t.Errorf("after %q\n got %s\nwant %s", c.given, got, c.want)
		}
	}
}

func TestALogGivesAwayItsOwnSecrets(t *testing.T) {
	for text, want := range map[string]string{
		"Authorization: Bearer Zk81Qv77\nZk81Qv77 is wrong":                               "Authorization: Bearer [secret]\n[secret] is wrong",
		"db_pass=x9 X_AUTH=Bearer abc Cookie: a=1; b=2":                                   "db_pass=[secret] X_AUTH=Bearer [secret] Cookie: [secret]",
		"password: required, as is required":                                              "password: [secret], as is required",
		`EOS token = 2 '</s>' key=qwen3.attention bos_token: "<s>" pass: 3 auth=failed`:   "",
		"map[HF_TOKEN:[secret] OLLAMA_AUTH:false] Authorization: [secret] --key [secret]": "",
	} {
		if want == "" {
			want = text
		}
		if got := (Set{}).WithFound(text).Hide(text); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestHideJSONTouchesOnlyStrings(t *testing.T) {
	got := Set{}.With(`a"quoted"key`, "k", "123456", "").HideJSON([]byte(`{"z": ["--note=a\"quoted\"key", "k", "--kv"], "k" : 1234567}`))
	if want := `{"z": ["--note=[secret]", "[secret]", "--kv"], "k" : 1234567}`; string(got) != want {
		t.Errorf("got %s", got)
	}
}

func FuzzHide(f *testing.F) {
	f.Add(`{"api_key": "a\"b", "args": ["--token", "x"]}`)
	f.Add("Authorization: Bearer [secret] http://a:b@c?key=d")
	f.Fuzz(func(t *testing.T, text string) {
		if slices.ContainsFunc(Find(text), func(s Span) bool { return s.From < 0 || s.From >= s.To || s.To > len(text) }) {
			t.Errorf("%q has the spans %v", text, Find(text))
		}
		if got := (Set{}).WithFound(text).HideJSON([]byte(text)); json.Valid([]byte(text)) && !json.Valid(got) {
			t.Errorf("%s became %s", text, got)
		}
	})
}
