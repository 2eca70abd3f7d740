package plug_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/energy/plug"
	"github.com/benchrow/benchrow/internal/test/plugtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
)

// outcome opens and reads a meter, and gives its watts or its error.
func outcome(t *testing.T, url string) string {
	t.Helper()
	m, err := plug.Open(t.Context(), url)
	if err != nil {
		return err.Error()
	}
	defer m.Close()
	r := m.Read(t.Context())[0]
	if r.Watts == nil {
		return r.Error
	}
	return fmt.Sprintf("reads %g W", *r.Watts)
}

func expect(t *testing.T, url, want string) {
	t.Helper()
	if got := outcome(t, url); !strings.Contains(got, want) || strings.Contains(got, "s3c") || strings.Contains(got, "127.0.0.1") {
		t.Errorf("%s: %s, want %q and neither secret nor address", url, got, want)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestEachKindWithAPassword(t *testing.T) {
	const password = "s3c r#t/?@%&:x"
	for _, kind := range []plugtest.Kind{plugtest.FirstShelly, plugtest.Shelly, plugtest.Tasmota, plugtest.HomeAssistant} {
		t.Setenv(plug.PasswordVariable, "")
		t.Setenv(plug.TokenVariable, "")
		url := plugtest.Start(t, kind, password, func() float64 { return 212.5 })
		bare := strings.Replace(url, "admin:"+password+"@", "", 1)
		expect(t, url, "reads 212.5 W")
		expect(t, strings.Replace(url, password, "s3c%20r%23t%2F%3F%40%25%26:x", 1), "reads 212.5 W")
		expect(t, bare+"?password=s3c%20r#t/?@%25%26:x", "reads 212.5 W")
		expect(t, strings.Replace(url, password, "s3cwrong", 1), "denies access")
		expect(t, bare, "denies access")
		t.Setenv(plug.PasswordVariable, password)
		t.Setenv(plug.TokenVariable, password)
		expect(t, bare, "reads 212.5 W")

		m, err := plug.Open(t.Context(), url)
		testenv.Check(t, err)
		if s, r := m.Sources()[0], m.Read(t.Context())[0]; s.Kind != energy.Box || !r.Renewed || r.CounterJoules != nil {
			t.Errorf("%s is %+v, and reads %+v", kind, s, r)
		}
		m.Close()
	}
}

func TestRepliesOfRealDevices(t *testing.T) {
	for name, want := range map[string]string{
		"shelly/gen1-plug-s": "reads 0 W", "shelly/gen2-plus-1pm": "reads 0 W", "shelly/gen2-plus-plug-s": "reads 2.7 W",
		"shelly/gen2-pro-3em": "reads 558.965 W", "shelly/gen2-pro-3-unmetered": "measures no power",
		"shelly/gen2-pro-4pm": "?channel=N", "shelly/gen2-pro-4pm?channel=3": "reads 0 W", "shelly/gen2-pro-4pm?channel=4": "3 at 0 W",
		"tasmota/status-one-channel.json": "reads 47.11 W", "tasmota/status-no-energy-object.json": "measures no power",
		"tasmota/status-two-channels.json": "reads 8.15 W", "tasmota/status-two-channels.json?channel=1": "reads 0 W",
	} {
		name, query, _ := strings.Cut(name, "?")
		sample := testenv.Sample(t, "hardware/"+name)
		host := serve(t, func(w http.ResponseWriter, r *http.Request) {
			file := map[string]string{"/shelly": "shelly.json", "/status": "status.json", "/rpc/Shelly.GetStatus": "status.json"}[r.URL.Path]
			http.ServeFile(w, r, filepath.Join(sample, file))
		})
		expect(t, filepath.Dir(name)+"://"+host+"?"+query, want)
	}
}

func TestRepliesThatAreNoPower(t *testing.T) {
	for _, c := range []struct{ url, reply, want string }{
		{"shelly://%s", `{"type":"SHSW-1","meters":[{"power":60,"is_valid":true}]}`, "measures no power"},
		{"shelly://%s", `{"meters":[{"power":60,"total":1,"is_valid":false}]}`, "measures no power"},
		{"shelly://%s", `{"gen":3,"em1:0":{"act_power":-300}}`, "clamp"},
		{"shelly://%s", `{"gen":3,"pm1:0":{"apower":1e9}}`, "not a possible number"},
		{"shelly://%s", `<html>s3c</html>`, "not that of a shelly"},
		{"shelly://%s", `{"x":"` + strings.Repeat("x", 1<<20) + `"}`, "not that of a shelly"},
		{"tasmota://admin:s3c@%s", `{"WARNING":"Need user=<username>&password=s3c"}`, "denies access"},
		{"tasmota://%s", `{"StatusSNS":{"ENERGY":{"Power":null}}}`, "measures no power"},
		{"homeassistant://%s/sensor.a", `{"state":"unavailable","attributes":{"unit_of_measurement":"W"}}`, "has no value"},
		{"homeassistant://%s/sensor.a", `{"state":"nan","attributes":{"unit_of_measurement":"W"}}`, "not a possible number"},
		{"homeassistant://%s/sensor.a", `{"state":"3","attributes":{"unit_of_measurement":"kWh"}}`, "neither W nor kW"},
	} {
		expect(t, fmt.Sprintf(c.url, serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, c.reply) })), c.want)
	}
}

func TestNothingButReadRoutesIsSent(t *testing.T) {
	var sent atomic.Int64
	host := serve(t, func(w http.ResponseWriter, r *http.Request) {
		sent.Add(1)
		http.Redirect(w, r, "/relay/0?turn=off", http.StatusFound)
	})
	for _, url := range []string{
		"shelly://%s/relay/0", "shelly://%s?turn=off", "shelly://%s?channel=0%%26on=false", "tasmota://%s?cmnd=Power%%20off", "tasmota://%s#/cm",
		"homeassistant://%s/../services/switch/turn_off", "homeassistant://%s/sensor.a/../b", "homeassistant://%s", "http://%s/relay/0", "shelly://%s?refresh=0",
	} {
		if _, err := plug.Open(t.Context(), fmt.Sprintf(url, host)); err == nil || sent.Load() != 0 {
			t.Fatalf("%s gives %v, after %d requests", url, err, sent.Load())
		}
	}
	for i, url := range []string{"shelly://%s", "tasmota://admin:s3c@%s", "homeassistant://s3c@%s/sensor.a"} {
		if expect(t, fmt.Sprintf(url, host), "redirect"); sent.Load() != int64(i+1) {
			t.Errorf("%s: the redirect was followed", url)
		}
	}
	// A password is the one part of a request that the user writes.
	expect(t, plugtest.Start(t, plugtest.Tasmota, "x&cmnd=Power off", func() float64 { return 5 }), "reads 5 W")
}

func TestAPlugThatDropsTheConnection(t *testing.T) {
	expect(t, "tasmota://admin:s3c@"+serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), "cannot be read")
}

func TestCommands(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the commands are a Unix shell's")
	}
	for url, want := range map[string]string{
		`exec:refresh=1m sh -c 'echo; echo "212.5 W"; exec sleep 60'`: "reads 212.5 W", "exec:refresh=1m echo 40": "reads 40 W",
		"exec:echo s3c": "not a number", "exec:sh -c 'echo s3c >&2; exit 3'": "exit status 3", "exec:true": "after 0 lines",
		"exec:/no/such s3c": "no such program", "exec:": "names no command", "exec:sh -c 's3c": "not closed",
	} {
		expect(t, url, want)
	}
	file := filepath.Join(t.TempDir(), "watts")
	testenv.Check(t, os.WriteFile(file, []byte("10\n"), 0o600))
	for url, want := range map[string]string{
		"exec:refresh=50ms cat " + file:                   "20",
		"exec:refresh=50ms sh -c 'echo 1; exec sleep 60'": "silent",
		"exec:refresh=1m printf '1\\n2\\n'":               "after 2 lines",
	} {
		m, err := plug.Open(t.Context(), url)
		if err != nil && strings.Contains(err.Error(), want) {
			continue
		}
		testenv.Check(t, err)
		if want == "20" {
			testenv.Check(t, os.WriteFile(file, []byte("20\n"), 0o600))
		}
		for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
			if r := m.Read(t.Context())[0]; strings.Contains(r.Error, want) || r.Watts != nil && fmt.Sprint(*r.Watts) == want {
				break
			} else if time.Now().After(deadline) {
				t.Fatalf("%s reads %+v, want %s", url, r, want)
			}
		}
		m.Close()
	}
}

func TestHide(t *testing.T) {
	for url, want := range map[string]string{
		"shelly://plug.lan?channel=1":              "shelly://plug.lan?channel=1 []",
		"shelly://admin:a/@b@plug.lan":             "shelly://[secret]@plug.lan [a/@b]",
		"tasmota://plug?user=me&password=pw":       "tasmota://[secret]@plug [pw]",
		"homeassistant://tok@ha/sensor.a":          "homeassistant://[secret]@ha:8123/sensor.a [tok]",
		"exec:ipmitool -P pw dcmi":                 "exec:ipmitool [secret] [pw]",
		"exec:sh -c 'curl -u me:pw x | grep -P w'": "exec:sh [secret] [pw]",
		"exec:sh -c 'curl -u me:$PW x'":            "exec:sh [secret] []",
		"exec:TOKEN=pw watts":                      "exec:[secret] []",
		"shelly://admin:pw":                        "shelly:[secret] []",
		"admin:pw@plug":                            "[secret] []",
	} {
		if shown, secrets := plug.Hide(url); fmt.Sprint(shown, " ", secrets) != want {
			t.Errorf("%s is shown as %s, with %q; want %s", url, shown, secrets, want)
		}
	}
}
