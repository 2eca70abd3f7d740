package secret_test

import (
	"testing"

	"github.com/benchrow/benchrow/internal/secret"
)

func TestBlot(t *testing.T) {
	for text, want := range map[string]string{
		`meter = ["shelly://admin:a b/@c@plug"`: `meter = ["shelly://[secret]@plug"`,
		"homeassistant://token@ha/sensor.a":     "homeassistant://[secret]@ha/sensor.a",
		"tasmota://plug?password=pw":            "tasmota://plug?password=[secret]",
		"admin:pw@plug":                         "[secret]@plug",
		"exec:ipmitool -P pw":                   "exec:ipmitool [secret]",
		"rack@localhost:3493":                   "rack@localhost:3493",
		"shelly://plug:80":                      "shelly://plug:80",
	} {
		if got := secret.Blot(text); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}
