package machine

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/nuttest"
	"github.com/benchrow/benchrow/internal/test/plugtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
)

func TestMetersNamedByURL(t *testing.T) {
	plug := plugtest.Start(t, plugtest.Tasmota, "hunter2", func() float64 { return 80 })
	ups := nuttest.Start(t, map[string]string{"output.realpower": "267", "ups.realpower": "0"})
	o := Options{Vendors: []Vendor{}, Meters: []MeterKind{}, URLs: []string{plug, plug + "?refresh=2s", "nut://" + ups.Target}}
	m := Open(o)
	defer m.Close()
	testenv.Check(t, m.OpenMeters(t.Context()))
	result, err := m.Measure(t.Context(), exec.Command("true"), nil)
	testenv.Check(t, err)
	if box := result.Meters[2]; len(box.Sources) != 3 || box.Sources[1].ID != "tasmota-2" || box.PeakWatts != nil && *box.PeakWatts != 80 {
		t.Errorf("%+v", box)
	}

	var got string
	for _, c := range checkURLs(t.Context(), append(o.URLs, strings.Replace(plug, "hunter2", "hunter3", 1), "nut://me:hunter4@host", "http://me:hunter5@host")) {
		got += string(c.State) + " " + c.Detail + " " + c.Cure + "\n"
	}
	for _, want := range []string{"ok Tasmota: 80 W, measured; a window takes 20s", "takes 40s", "267 W, measured", "$BENCHROW_METER_PASSWORD", "needs no login", "is named as shelly://"} {
		if !strings.Contains(got, want) || strings.Contains(got, "hunter") {
			t.Errorf("want %q and no password in\n%s", want, got)
		}
	}
}
