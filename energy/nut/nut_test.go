package nut

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/test/nuttest"
)

func open(t *testing.T, target string) *Meter {
	t.Helper()
	m, err := Open(t.Context(), target)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	return m
}

func wantWatts(t *testing.T, m *Meter, want float64) {
	t.Helper()
	if diff := cmp.Diff([]energy.Reading{{Source: "ups", Watts: &want}}, m.Read(t.Context())); diff != "" {
		t.Fatal(diff)
	}
}

func TestRealServer(t *testing.T) {
	t.Parallel()
	server := nuttest.Start(t, map[string]string{"ups.realpower": "267", "ups.load": "022.5", "ups.model": `CP "2000" #1`})
	m := open(t, server.Target)
	source := energy.Source{ID: "ups", Kind: energy.Box, Name: `CP "2000" #1`, Refresh: time.Second, Interval: time.Second}
	if diff := cmp.Diff([]energy.Source{source}, m.Sources()); diff != "" {
		t.Error(diff)
	}
	state, err := m.State(t.Context())
	want := energy.State{Model: source.Name, Status: "OL", LoadPercent: new(22.5), RealPowerWatts: new(267.0)}
	if diff := cmp.Diff(want, state); err != nil || diff != "" {
		t.Error(err, diff)
	}

	recorder := energy.Start(t.Context(), time.Now(), m)
	from := recorder.Mark()
	recorder.Sync(t.Context())
	for range 3 {
		time.Sleep(10 * time.Millisecond)
		recorder.Sync(t.Context())
	}
	if w := recorder.Window(t.Context(), from, recorder.Mark()); !w.Has(energy.SensorStale) || w.Joules != nil {
		t.Errorf("a UPS that holds one value gave %+v", w)
	}
	recorder.Stop()

	server.Set(map[string]string{"ups.realpower": "622"})
	wantWatts(t, m, 622)

	_, address, _ := strings.Cut(server.Target, "@")
	if _, err := Open(t.Context(), "other@"+address); !errors.Is(err, ServerError("UNKNOWN-UPS")) {
		t.Errorf("an unknown UPS gave %v", err)
	}

	server.StopServer()
	if r := m.Read(t.Context())[0]; r.Watts != nil || !strings.Contains(r.Error, "refused") || strings.Contains(r.Error, "127.0.0.1") {
		t.Errorf("with no server, read %+v", r)
	}
	server.StartServer()
	wantWatts(t, m, 622)

	server.StopDriver()
	var r energy.Reading
	for start := time.Now(); r.Error == "" && time.Since(start) < 30*time.Second; time.Sleep(20 * time.Millisecond) {
		r = m.Read(t.Context())[0]
	}
	if r.Watts != nil || !strings.Contains(r.Error, "NUT driver") {
		t.Errorf("with no driver, read %+v", r)
	}
}

func TestRealServerWithoutRealPower(t *testing.T) {
	t.Parallel()
	server := nuttest.Start(t, map[string]string{"ups.load": "27", "ups.power": "400"})
	if _, err := Open(t.Context(), server.Target); !errors.Is(err, ErrNoPower) {
		t.Fatalf("volt-amperes and a bare load gave %v", err)
	}
	server.Set(map[string]string{"ups.realpower.nominal": "1200"})
	m := open(t, server.Target)
	if !m.Sources()[0].Estimate {
		t.Error("load times nominal is not labelled an estimate")
	}
	wantWatts(t, m, 324)
}

const list = "BEGIN LIST VAR u\nVAR u ups.realpower \"1\"\nVAR u ups.model \"a\x1b[2J\"\nEND LIST VAR u\n"

// script answers each command with the next reply, over any number of
// connections. "close" hangs up, and "" says nothing.
func script(t *testing.T, replies ...string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			for commands := bufio.NewScanner(conn); commands.Scan() && len(replies) > 0; {
				reply := replies[0]
				if replies = replies[1:]; reply == "close" {
					break
				}
				_, _ = io.WriteString(conn, reply)
			}
			conn.Close()
		}
	}()
	return "u@" + listener.Addr().String()
}

func TestMeterSurvivesBadReplies(t *testing.T) {
	value := func(v string) string { return "VAR u ups.realpower \"" + v + "\"\n" }
	m := open(t, script(t, list, "close", value("2"), value("NaN"), value("-4"), "HTTP/1.1 400\n", "ERR DATA-STALE\n", "", value("3")))
	if name := m.Sources()[0].Name; name != "a[2J" {
		t.Errorf("the model is %q", name)
	}
	wantWatts(t, m, 2)
	for _, want := range []string{"possible number", "possible number", "not a valid reply", "DATA-STALE"} {
		if r := m.Read(t.Context())[0]; r.Watts != nil || !strings.Contains(r.Error, want) {
			t.Errorf("read %+v, want %q", r, want)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if r := m.Read(ctx)[0]; !strings.Contains(r.Error, "in time") {
		t.Errorf("a silent server gave %+v", r)
	}
	wantWatts(t, m, 3)
	m.Close()
	if r := m.Read(t.Context())[0]; r.Error != errClosed.Error() {
		t.Errorf("a closed meter gave %+v", r)
	}
}

func TestTargets(t *testing.T) {
	for target, want := range map[string]string{
		"u@localhost": "localhost:3493", "u.1@127.0.0.1:9": "127.0.0.1:9", "u@[::1]": "[::1]:3493", "u@[::1]:9": "[::1]:9",
		"": "", "u": "", "u@": "", "@localhost": "", "u@:9": "", "u@localhost:0": "", "u@localhost:70000": "",
		"u@::1": "", "a b@localhost": "", "u\nFSD u@localhost": "",
	} {
		got := ""
		if c, err := newClient(target); err == nil {
			got = c.address
		}
		if got != want {
			t.Errorf("%q gave %q, want %q", target, got, want)
		}
	}
}

func TestRefresh(t *testing.T) {
	for want, vars := range map[time.Duration]variables{
		30 * time.Second: {"driver.name": "usbhid-ups", "driver.parameter.pollinterval": "2"},
		12 * time.Second: {"driver.name": "usbhid-ups", "driver.parameter.pollinterval": "2", "driver.parameter.pollfreq": "12"},
		2 * time.Second:  {"driver.name": "apcsmart", "driver.parameter.pollinterval": "2"},
	} {
		if got := vars.refresh(); got != want {
			t.Errorf("%v refreshes every %v, want %v", vars, got, want)
		}
	}
}

// endless repeats its text for ever.
type endless struct {
	text string
	next int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.next:])
	e.next = (e.next + n) % len(e.text)
	return n, nil
}

func TestEndlessRepliesAreRefused(t *testing.T) {
	for _, text := range []string{"x", "VAR u a \"1\"\n", "\n"} {
		reply := io.MultiReader(strings.NewReader("BEGIN LIST VAR u\n"), &endless{text: text})
		if _, err := readList(newReader(reply), "u"); !errors.Is(err, ErrProtocol) {
			t.Errorf("endless %q gave %v", text, err)
		}
	}
}

func FuzzReplies(f *testing.F) {
	for _, seed := range []string{list, "VAR u ups.load \"023.4\"\r\n", "ERR DATA-STALE\n", "ERR\n", `VAR u a "\#\"\\"` + "\n", "\"\\\n"} {
		f.Add(seed)
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `#`, `\#`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = readVariable(newReader(strings.NewReader(text)), "u", load)
		vars, _ := readList(newReader(strings.NewReader(text)), "u")
		if state := vars.state(); strings.ContainsAny(state.Model+state.Status, "\x1b\r\a") || vars.refresh() < time.Second {
			t.Errorf("state %+v, refresh %v", state, vars.refresh())
		}
		if words, err := split(`VAR "` + escape.Replace(text) + `"`); err != nil || len(words) != 2 || words[1] != text {
			t.Errorf("quoting gave %q, %v", words, err)
		}
	})
}
