package drmtest

import (
	"fmt"
	"path/filepath"
	"strings"
)

// written stands in for the samples that tests build machines from: a card's driver and address, then its files, with / for its hwmon.
var written = map[string]string{
	"amd/rx7900xtx": `amdgpu 0000:03:00.0 gpu_busy_percent=3 pp_dpm_sclk=2:_2219Mhz
		/temp1_input=53000 /freq1_input=31000000 /freq2_input=1249000000 /power1_average=68000000 /power1_cap=290000000`,
	"amd/vega56": `amdgpu 0000:03:00.0 gpu_busy_percent=0 pp_dpm_sclk=7:_1590Mhz mem_info_vram_total=8573157376 mem_info_vram_used=16613376
		/temp1_input=38000 /freq1_input=26000000 /freq2_input=167000000 /power1_average=8000000 /power1_cap=260000000`,
	"amd/strixpoint": `amdgpu 0000:c1:00.0 gpu_busy_percent=3 pp_dpm_sclk=2:_2900Mhz mem_info_vram_total=536870912 mem_info_vram_used=514580480
		mem_info_gtt_total=16441004032 mem_info_gtt_used=3946811392 /temp1_input=38000 /freq1_input=848000000 /power1_average=9087000`,
	"intel/a380-i915": `i915 0000:03:00.0 /temp1_input=55000 /power1_max=55000000 /energy1_input=25637161804`,
	"intel/b580": `xe 0000:03:00.0 /temp2_input=54000 /power1_cap=190000000 /power1_crit=380000000
		/energy1_input=11031745544 /energy2_input=19014248107 /energy2_label=pkg`,
	"intel/b580-6.16": `xe 0000:03:00.0 /temp2_input=46000 /power1_crit=380000000 /energy1_input=0 /energy2_input=29523753173 /energy2_label=pkg`,
	"intel/tigerlake": `xe 0000:00:02.0`,
}

var writtenFDInfo = map[string]string{
	"amdgpu-890m-llm-excerpt": "drm-memory-gtt: \t25258000 KiB\ndrm-memory-vram:\t5348 KiB",
	"amdgpu-old-keys":         "drm-client-id:\t1\ndrm-memory-vram:\t2 MiB\ndrm-memory-gtt:\t8 MiB\ndrm-engine-gfx:\t100 ns",
	"xe-kernel-doc":           "drm-client-id:\t1\ndrm-resident-vram0:     23992 KiB\ndrm-cycles-rcs:\t5\ndrm-total-cycles-rcs:\t900",
}

// WriteCard writes the device folder of a sample's stand-in, and reports whether it has one.
func (m *Machine) WriteCard(sample, dir string) bool {
	words := strings.Fields(written[sample])
	if len(words) == 0 {
		return false
	}
	m.Write(filepath.Join(dir, "uevent"), fmt.Sprintf("DRIVER=%s\nPCI_ID=0000:0000\nPCI_SLOT_NAME=%s", words[0], words[1]))
	for _, file := range words[2:] {
		name, value, _ := strings.Cut(file, "=")
		m.Write(filepath.Join(dir, strings.Replace(name, "/", "hwmon/hwmon0/", 1)), strings.ReplaceAll(value, "_", " "))
	}
	return true
}
