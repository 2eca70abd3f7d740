package sandbox

import "testing"

func TestMountsThatCoverProcAreNamed(t *testing.T) {
	const host = "proc /proc proc rw 0 0\nsystemd-1 /proc/sys/fs/binfmt_misc autofs rw 0 0\n"
	for mounts, want := range map[string]string{host: "", host + "tmpfs /proc/driver/nvidia tmpfs rw 0 0\n": "/proc/driver/nvidia"} {
		if got := coveredInProc([]byte(mounts)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
