package publish

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/row"
)

// redacted gives a file as it would be published from a machine.
func redacted(host identity.Host, text string) string {
	w := walker{redactor: newRedactor([]string{"KEPT"})}
	w.learnMachine(row.Journal{{Start: &row.Start{Host: host}}, {Claim: &row.Claim{Version: "1.2.40.3"}}})
	w.file([]byte(text))
	w.settle()
	return string(w.file([]byte(text)))
}

var machine = identity.Host{Hostname: "quillon", User: "marisol", Home: "/srv/people/ms"}

var redactions = [][2]string{
	{"marisol@quillon:~/x, Marisol's, marisol2 and x\\nmarisol", "user-0@host-0:~/x, user-0's, user-02 and x\\nuser-0"},
	{"/srv/people/ms/a /srv/people/msx /srv/people/ms.", "/home-0/a /srv/people/msx /home-0."},
	{`/home/bert/a /Users/céline/b c:\users\Jo Ann\c "C:\\Users\\dev\\d" %2Fhome%2Fbert bert`, `/home/user-1/a /Users/user-2/b c:\users\user-3\c "C:\\Users\\user-4\\d" %2Fhome%2Fuser-1 user-1`},
	{"quillon:8080 localhost:8080 [::]:81 --port 82 port=83, port: 84 on port 85", "host-0:port-0 localhost:port-0 [::]:port-1 --port port-2 port=port-3, port: port-4 on port port-5"},
	{"from 10.1.2.3. to 8.8.4.4:53, [fe80::1%eth0] addr:2001:db8:5::9 [fd00::2]:80", "from address-0. to address-1:port-0, [address-2%eth0] addr:address-3 [address-4]:port-1"},
	{"link 3c:ec:ef:12:34:56 at 00000000:0A:00.0 = 0000:0a:00.0", "link address-0 at bus-0 = bus-0"},
	{"https://bob:pa$$@git.corp.example/x?token=abc&n=1 by bob", "https://user-1:secret-0@host-1/x?token=secret-1&n=1 by user-1"},
	{"mail jo@corp.example or dial tcp: lookup nas7: no such host", "mail user-1@host-1 or dial tcp: lookup host-2: no such host"},
	{`--api-key abc --hf-token=hf_x HF_TOKEN=q password: "a b" X-Api-Key: zz9`, `--api-key secret-0 --hf-token=secret-1 HF_TOKEN=secret-2 password: "secret-3" X-Api-Key: secret-4`},
	{`args ['--api-key', 'k1'] {\"api_key\":\"k2\"} map[Authorization:[Basic dTpw]]`, `args ['--api-key', 'secret-1'] {\"api_key\":\"secret-2\"} map[Authorization:[Basic secret-0]]`},
	{"first sk-0123456789abcdefghij\n-----BEGIN X PRIVATE KEY-----\nabc\n-----END X PRIVATE KEY-----\n", "first secret-0\nsecret-1\n"},
	{"a/b+c=d1 is --api-key a/b+c=d1 or a%2Fb%2Bc%3Dd1", "secret-0 is --api-key secret-0 or secret-0"},
	{"OLLAMA_AUTH=FAKE011x DB_PASS=p1 GH_PAT=p2 MYSQL_PWD=p3 apiKey: p4", "OLLAMA_AUTH=secret-0 DB_PASS=secret-1 GH_PAT=secret-2 MYSQL_PWD=secret-3 apiKey: secret-4"},
	{`{"env":["OLLAMA_AUTH=FAKE011x","LLAMA_TOKEN_A=abc","GGML_PIN=4711","my_token=q","OLLAMA_AUTH=1","STRATA_PIN=1"]}`, `{"env":["OLLAMA_AUTH=secret-0","LLAMA_TOKEN_A=value-0","GGML_PIN=value-1","my_token=secret-1","OLLAMA_AUTH=1","STRATA_PIN=1"]}`},
	{"host-0 is not quillon", "host-0 is not host-1"},
	{`{"env":["A=b c","KEPT=d","OMP_NUM_THREADS=8","OLLAMA_NOTE=a long note","A_KEY=1"]}`, `{"env":["A=value-0","KEPT=d","OMP_NUM_THREADS=8","OLLAMA_NOTE=value-1","A_KEY=secret-0"]}`},
	{`["--api-key","a b","--port","80","--engine-arg=--api-key","--engine-arg=c","--env=B=x"]`, `["--api-key","secret-0","--port","port-0","--engine-arg=--api-key","--engine-arg=secret-1","--env=B=value-0"]`},
	{`{"port": 8080, "n": 8080, "headers": {"Authorization": "Bearer q"}, "host": "nas7", "user": "bert"}`, `{"port": 0, "n": 8080, "headers": {"Authorization": "Bearer secret-0"}, "host": "host-1", "user": "user-1"}`},
}

func TestRedactions(t *testing.T) {
	for _, c := range redactions {
		if got := redacted(machine, c[0]); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestWhatOnlyLooksPrivateStays(t *testing.T) {
	for _, text := range []string{
		"strata 0.1.40.3 and 1.2.40.3, v10.1.2.3, cudnn-9.1.0.70, libcurand.so.10.3.7.77, driver version: 31.0.15.22, vbios 94.02.42.00.10",
		"time=2026-12-25T06:56:07.323Z source=routes.go:1804 06:56:07 std::vector a::b 0.0.0.0 qwen3:8b gpu-4090",
		`key=qwen3.attention.key_length EOS token = 2 '</s>' bos_token: "<s>" max_tokens=5 --api-key-file f --no-host --mlock`,
		"map[OLLAMA_API_KEY: OLLAMA_NOPRUNE:true] CUDA_Host buffer, host: pinned, user: Hello, support: 1, report=2",
		"golang.org/x/sys@v0.1.0 model@sha256:ab getty@tty1.service https://github.com/a/b app://* /proc/1/root marisolution",
		"HF_TOKEN=[secret] --api-key [secret], map[A_KEY:[secret]] Authorization: Bearer [secret] https://[secret]@github.com ?token=[secret]&n=1 B_KEY=[secret]~2 --api-key secret-0",
		`{"env": ["HF_TOKEN=[secret]", "A_KEY=secret-0"], "args": ["--api-key", "[secret]", "--api-key=[secret]"], "Authorization": "Bearer [secret]"}`,
		`{"api_key": "", "uuid": "", "version": "2.3.4.5", "eos_token": "<|im_end|>", "bus": "withheld-2026-10-14", "n": 1.0}`,
	} {
		if got := redacted(machine, text); got != text {
			t.Errorf("%s\nbecame %s", text, got)
		}
	}
}

func TestAHomeFolderIsReplacedWhole(t *testing.T) {
	for text, want := range map[string]string{
		"/mnt/c/Users/Ines Okonkwo/m.gguf, by Okonkwo":    "/mnt/c/Users/user-1/m.gguf, by user-1",
		"/mnt/c/users/ines okonkwo/m.gguf":                "/mnt/c/users/user-1/m.gguf",
		"C:/Users/Ana Maria de la Cruz y Soto/m":          "C:/Users/user-1/m",
		`C:\Users\Jean-Luc O'Brien-Smith 2 (Work)\m`:      `C:\Users\user-1\m`,
		`'/Users/Sean O'\''Brien/m'`:                      "'/Users/user-1/m'",
		`/c/Users/Ines\ Okonkwo/m /Users/Okonkwo, Ines/m`: "/c/Users/user-1/m /Users/user-2/m",
		"file:///Users/Ren%C3%A9e%20Okonkwo/m":            "file:///Users/user-1/m",
		"HOME=/mnt/c/Users/ines okonkwo":                  "HOME=/mnt/c/Users/user-1",
		`dir="/home/ines okonkwo" n=1`:                    `dir="/home/user-1" n=1`,
		"in /Users/Ines van Okonkwo it failed\n":          "in /Users/user-1 it failed\n",
		"/home/marisol Okonkwo/m":                         "/home/user-1/m",
		"/home/marisol has models/a, /home/bert -m x/y":   "/home/user-0 has models/a, /home/user-1 -m x/y",
		"no /Users/bert because it failed: bert's /a\n":   "no /Users/user-1 because it failed: user-1's /a\n",
	} {
		if got := redacted(machine, text); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestNamesThatAreAlsoSomethingElse(t *testing.T) {
	for _, c := range []struct{ host, user, text, want string }{
		{"vm", "root", "/proc/sys/vm/x root cause root@vm user=root", "/proc/sys/vm/x root cause user-0@host-0 user=user-0"},
		{"llama", "a", "a llama at /home/a/llama.cpp and /x/a", "a llama at /home/user-0/llama.cpp and /x/a"},
		{"deadbeef", "max", "sha 00deadbeef11 on deadbeef, max 3, /data/max/m", "sha 00deadbeef11 on host-0, max 3, /data/user-0/m"},
	} {
		if got := redacted(identity.Host{Hostname: c.host, User: c.user}, c.text); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

func FuzzRedact(f *testing.F) {
	for _, c := range redactions {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := redacted(machine, text+" quillon")
		if strings.HasSuffix(got, " quillon") {
			t.Errorf("the host is left in %q", got)
		}
		if _, err := jsontree.Check([]byte(text), jsontree.Limits{}); err == nil && strings.HasPrefix(text, "{") && !json.Valid([]byte(redacted(machine, text))) {
			t.Errorf("%s is no longer JSON", text)
		}
	})
}

func FuzzSigningKey(f *testing.F) {
	f.Add([]byte("SSHSIG\x00\x00\x00\x01\x00\x00\x00\x01k"))
	f.Add([]byte("SSHSIG\x00\x00\x00\x01\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, blob []byte) {
		key, err := signingKey([]byte("-----BEGIN SSH SIGNATURE-----\n" + base64.StdEncoding.EncodeToString(blob) + "\n-----END SSH SIGNATURE-----\n"))
		if err == nil && (!strings.HasPrefix(key, "SHA256:") || blob[9] != 1) {
			t.Errorf("%q gave %q", blob, key)
		}
	})
}

func BenchmarkRedactLog(b *testing.B) {
	log := strings.Repeat(`time=2026-12-25T06:56:07.431Z level=DEBUG source=server.go:434 msg="starting runner" cmd="/home/marisol/bin/ollama runner --port 39355"`+"\n", 8000)
	b.SetBytes(int64(len(log)))
	for b.Loop() {
		redacted(machine, log)
	}
}

// FuzzFind skips the settling, which takes most of FuzzRedact's time.
func FuzzFind(f *testing.F) {
	for _, c := range redactions {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range newRedactor(nil).field("env", text) {
			if s.from < 0 || s.from >= s.to || s.to > len(text) {
				t.Errorf("%q has a %s from %d to %d", text, s.kind.name, s.from, s.to)
			}
		}
	})
}
