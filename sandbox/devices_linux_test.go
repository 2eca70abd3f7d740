package sandbox

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// The devices are made up, in a sandbox around the one that is tested.
func TestOnlyTheChosenCardsEnter(t *testing.T) {
	outer := []string{"--dev-bind", "/", "/", "--dev", "/dev"}
	for _, node := range strings.Fields("dri/card0 dri/renderD128 dri/card1 dri/renderD129 kfd nvidia0 nvidia1 nvidiactl nvidia-uvm nvidia-caps/nvidia-cap1 sda") {
		outer = append(outer, "--dev-bind", os.DevNull, "/dev/"+node)
	}
	for hidden, want := range map[string]string{
		"/dev/nvidia0 /dev/nvidia1 /dev/dri/card0 /dev/dri/renderD128": "dri/card1 dri/renderD129 kfd nvidia-caps/nvidia-cap1 nvidia-uvm nvidiactl",
		"/dev/nvidia0 /dev/kfd /dev/dri/card1 /dev/dri/renderD129":     "dri/card0 dri/renderD128 nvidia-caps/nvidia-cap1 nvidia-uvm nvidia1 nvidiactl",
	} {
		out, err := exec.Command(bwrap(t), append(outer, role("list-devices", bwrap(t), hidden)...)...).CombinedOutput()
		if got := strings.Join(strings.Fields(string(out)), " "); err != nil || got != want {
			t.Errorf("without %s, the payload can open %q (%v), want %q", hidden, got, err, want)
		}
	}
}

func listDevices(bubblewrap, hidden string) error {
	box, err := Start(context.Background(), Config{
		Argv:   shell(`cd /dev; for node in dri/* kfd nvidia-caps/* nvidia* sda; do [ -c $node ] && : <>$node && echo $node; done`),
		Stdout: os.Stdout, Bubblewrap: bubblewrap, HiddenDevices: strings.Fields(hidden),
	})
	if err != nil {
		return err
	}
	<-box.Done()
	return box.Close()
}
