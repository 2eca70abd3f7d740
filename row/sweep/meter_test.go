package sweep

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestAMetersSecretStaysOutOfTheFolder(t *testing.T) {
	for url, refused := range map[string]bool{
		"shelly://plug": false, "shelly://admin:hunter@plug": true, "homeassistant://hunter@ha/sensor.a": true, "tasmota://plug?password=hunter": true,
		"shelly://admin:hunter": true, "exec:mosquitto_sub -u me -P hunter -t watts": true, "exec:cat /run/watts": false,
		"exec:curl -H 'Authorization: Bearer hunter123456' plug": true,
	} {
		_, err := Load(write(t, filepath.Join(t.TempDir(), "s.json"), `{"base": {"kind": "fake"}, "matrix": {"meter": [["`+url+`"], []]}}`), arms("arm")...)
		if (err != nil) != refused || refused && strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s gives %v", url, err)
		}
	}
}
