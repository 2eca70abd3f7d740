package machine

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/drmtest"
	"github.com/benchrow/benchrow/residency"
)

func TestNVIDIANodes(t *testing.T) {
	m := drmtest.New(t)
	root, card := filepath.Dir(m.Sys), residency.Card{BusID: "00000000:0A:00.0"}
	if d := describeNVIDIA(root, card); len(d.Nodes) > 0 || d.Closed != "" {
		t.Errorf("without the driver's files, as under WSL2: %+v", d)
	}
	m.Write(filepath.Join(m.Proc, "driver/nvidia/gpus/0000:0a:00.0/information"), "Model: \t\t A card\nDevice Minor: \t 2\nGPU Excluded:\t No")
	m.Write(filepath.Join(m.Sys, "bus/pci/devices/0000:0a:00.0/drm/renderD129/dev"), "")
	d := describeNVIDIA(root, card)
	if nodes := strings.ReplaceAll(fmt.Sprint(d.Nodes), root, ""); nodes != "[/dev/nvidia2 /dev/dri/renderD129]" || !strings.Contains(d.Cure, "nvidia-modprobe") || d.shut() {
		t.Errorf("before CUDA has ever run: %+v", d)
	}
	m.Write(filepath.Join(m.Dev, "nvidia-uvm"), "")
	if d := describeNVIDIA(root, card); d.Closed != "" {
		t.Errorf("with every node: %+v", d)
	}
	jetson := Device{Card: residency.Card{UUID: "1234-5678", UnifiedMemory: true}}
	if env := NVIDIA().Select([]Device{jetson}); env["CUDA_VISIBLE_DEVICES"] != "" {
		t.Errorf("CUDA is given a name that it does not know: %v", env)
	}
}
