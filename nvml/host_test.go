package nvml

import (
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/benchrow/benchrow/residency"
)

func TestWhoGoesUnlisted(t *testing.T) {
	link := func(to string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(to), Mode: fs.ModeSymlink} }
	for want, root := range map[residency.Unlisted]fstest.MapFS{
		"":                         {"proc/self/ns/pid": link("pid:[4026531836]")},
		residency.OutsideContainer: {"proc/self/ns/pid": link("pid:[4026532209]")},
		residency.OnWindows:        {"proc/self/ns/pid": link("pid:[4026532209]"), "dev/dxg": {}},
	} {
		if got := unlisted(root); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
