package drm

import "testing"

func TestNameInPCIList(t *testing.T) {
	const list = "# ids\n1002  AMD\n\t744c  Navi 31\n\t\t1da2 e471  Nitro\n# more\n\t7550  Navi 48\n8086  Intel\n\te20b  Battlemage G21\n"
	for ids, want := range map[[2]string]string{{"1002", "7550"}: "Navi 48", {"8086", "e20b"}: "Battlemage G21", {"1002", "e20b"}: "", {"10de", "744c"}: ""} {
		if got := nameInPCIList(list, ids[0], ids[1]); got != want {
			t.Errorf("%v is %q, want %q", ids, got, want)
		}
	}
}
