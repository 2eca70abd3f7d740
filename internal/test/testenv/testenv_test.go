package testenv

import "testing"

// outcome notes how a test would have ended.
type outcome struct {
	testing.TB
	ended string
}

func (o *outcome) Fatal(...any) { o.ended += "failed " }
func (o *outcome) Skip(...any)  { o.ended += "skipped" }

func TestAMissingSampleFailsOnlyInCI(t *testing.T) {
	t.Setenv("BENCHROW_SAMPLES", t.TempDir())
	for ci, want := range map[string]string{"": "skipped", "true": "failed skipped"} { // a real Fatal does not return
		t.Setenv("CI", ci)
		o := &outcome{TB: t}
		if Sample(o, "absent"); o.ended != want {
			t.Errorf("with CI=%q the test is %q", ci, o.ended)
		}
	}
}
