package armcmd_test

import (
	"slices"
	"testing"

	"github.com/benchrow/benchrow/row/runner/armcmd"
)

func TestACountMayEndInK(t *testing.T) {
	s, err := armcmd.ParseFlags("--depths", "512,4k,16K", "--ctx", "32k")
	if err != nil || !slices.Equal(s.Depths, []int{512, 4096, 16384}) || s.ContextTokens != 32768 {
		t.Errorf("depths %v and a context of %d: %v", s.Depths, s.ContextTokens, err)
	}
	for _, wrong := range []string{"k", "1.5k", "-4k", "4kk", "-9223372036854775807k"} {
		if _, err := armcmd.ParseFlags("--depths=" + wrong); err == nil {
			t.Errorf("%q is taken", wrong)
		}
	}
}
