// Package plugtest serves made-up smart plugs on loopback.
package plugtest

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/icholy/digest"
)

// Kind is a kind of device.
type Kind string

// The kinds.
const (
	FirstShelly   Kind = "shelly 1"
	Shelly        Kind = "shelly 2"
	Tasmota       Kind = "tasmota"
	HomeAssistant Kind = "homeassistant"
)

// Start serves a device that demands a password, unless that is empty, and returns its URL with the password in
// it. Its voltage moves with each read. A request for anything but its read routes fails the test.
func Start(t testing.TB, kind Kind, password string, watts func() float64) string {
	t.Helper()
	var reads atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, admitted := reads.Add(1), password == ""
		var reply string
		switch query := r.URL.Query(); r.Method + " " + string(kind) + " " + r.URL.Path + query.Get("cmnd") {
		case "GET shelly 1 /shelly":
			reply, admitted = `{"type":"SHPLG-S","mac":"AABBCCDDEEFF"}`, true
		case "GET shelly 2 /shelly":
			reply, admitted = `{"gen":2,"app":"PlusPlugS","mac":"AABBCCDDEEFF"}`, true
		case "GET shelly 1 /status":
			user, given, _ := r.BasicAuth()
			reply, admitted = fmt.Sprintf(`{"meters":[{"power":%g,"is_valid":true,"total":%d}]}`, watts(), n), admitted || user == "admin" && given == password
		case "GET shelly 2 /rpc/Shelly.GetStatus":
			w.Header().Set("WWW-Authenticate", `Digest qop="auth", realm="plug", nonce="60dc59c6", algorithm=SHA-256`)
			reply, admitted = fmt.Sprintf(`{"switch:0":{"apower":%g,"voltage":%d},"sys":{}}`, watts(), 229+n%3), admitted || signed(r, password)
		case "GET tasmota /cmStatus 10":
			reply = fmt.Sprintf(`{"StatusSNS":{"ENERGY":{"Power":%g,"Voltage":%d}}}`, watts(), 229+n%3)
			admitted = admitted || query.Get("user") == "admin" && query.Get("password") == password
		case "GET homeassistant /api/states/sensor.desk":
			reply = fmt.Sprintf(`{"state":"%g","last_updated":"%d","attributes":{"unit_of_measurement":"kW"}}`, watts()/1000, n)
			admitted = admitted || r.Header.Get("Authorization") == "Bearer "+password
		default:
			t.Errorf("the plug was sent %s %s", r.Method, r.URL)
		}
		if !admitted {
			w.WriteHeader(http.StatusUnauthorized)
			reply = "denied: " + r.URL.String() + r.Header.Get("Authorization")
		}
		fmt.Fprint(w, reply)
	}))
	t.Cleanup(server.Close)
	scheme, _, _ := strings.Cut(string(kind), " ")
	url := server.Listener.Addr().String()
	if password != "" {
		url = "admin:" + password + "@" + url
	}
	if kind == HomeAssistant {
		url += "/sensor.desk"
	}
	return scheme + "://" + url
}

// signed checks a digest as RFC 7616 has it.
func signed(r *http.Request, password string) bool {
	c, err := digest.ParseCredentials(r.Header.Get("Authorization"))
	sum := func(parts ...string) string {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, ":"))))
	}
	return err == nil && c.Response == sum(sum("admin", "plug", password), "60dc59c6", fmt.Sprintf("%08x", c.Nc), c.Cnonce, "auth", sum(r.Method, r.URL.RequestURI()))
}
