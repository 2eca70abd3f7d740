package drm

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// card is a device, and where its files are.
type card struct {
	Device
	module  string // amdgpu, i915 or xe
	address string // on the PCI bus
	dir     string
	hwmon   string // does not exist on a card without sensors
	kfdNode int    // its place in ROCm's order
	kfdID   string
}

func (m Maker) modules() []string {
	return map[Maker][]string{AMD: {"amdgpu"}, Intel: {"i915", "xe"}}[m]
}

func findCards(maker Maker, roots Roots) (cards []*card) {
	for _, path := range entries(filepath.Join(roots.Sys, "class/drm"), "card") {
		c := &card{dir: filepath.Join(path, "device"), kfdNode: math.MaxInt}
		uevent := fields("=", c.dir, "uevent")
		if c.module, c.address = uevent["DRIVER"], uevent["PCI_SLOT_NAME"]; c.address == "" || !slices.Contains(maker.modules(), c.module) {
			continue
		}
		c.UUID, c.Name = "pci-"+c.address, productName(maker, c.dir, uevent["PCI_ID"])
		c.Primary = filepath.Join(roots.Dev, "dri", filepath.Base(path))
		for _, node := range entries(filepath.Join(c.dir, "drm"), "renderD") {
			c.Render = filepath.Join(roots.Dev, "dri", filepath.Base(node))
		}
		c.hwmon = filepath.Join(c.dir, "hwmon")
		for _, dir := range entries(c.hwmon, "hwmon") {
			// i915 has further ones for parts of the card.
			if name, _ := text(dir, "name"); !strings.Contains(name, "_gt") {
				c.hwmon = dir
			}
		}
		if c.Integrated = c.isIntegrated(); len(c.sensors()) == 0 {
			c.Unmetered = c.Name + " has no power sensor"
		}
		c.findInKFD(roots)
		cards = append(cards, c)
	}
	slices.SortFunc(cards, func(a, b *card) int {
		return cmp.Or(cmp.Compare(a.kfdNode, b.kfdNode), cmp.Compare(a.address, b.address))
	})
	return cards
}

// isIntegrated does not go by the size of VRAM, since an APU may have most of the host's memory set aside.
func (c *card) isIntegrated() bool {
	if c.module != "amdgpu" {
		return strings.HasPrefix(c.address, "0000:00:02.")
	}
	// The table's formats from 2 on are those of APUs. Without the table, an APU is known by having no memory clock.
	if table, err := os.ReadFile(filepath.Join(c.dir, "gpu_metrics")); err == nil && len(table) >= 4 {
		return table[2] >= 2
	}
	return exists(c.hwmon, "freq1_input") && !exists(c.hwmon, "freq2_input")
}

func (c *card) findInKFD(roots Roots) {
	for _, node := range entries(filepath.Join(roots.Sys, "class/kfd/kfd/topology/nodes"), "") {
		properties := fields(" ", node, "properties")
		get := func(key string) uint64 {
			n, _ := strconv.ParseUint(properties[key], 10, 64) // a processor's node has address 0, which no card has
			return n
		}
		at := get("location_id")
		if c.address != fmt.Sprintf("%04x:%02x:%02x.%d", get("domain"), at>>8, at>>3&31, at&7) {
			continue
		}
		c.KFD = filepath.Join(roots.Dev, "kfd")
		c.kfdNode, _ = numberAfter("", filepath.Base(node))
		c.kfdID, _ = text(node, "gpu_id")
		if serial := get("unique_id"); serial != 0 {
			c.Handle = fmt.Sprintf("GPU-%016x", serial)
		}
	}
}

// productName asks the card, then the lists that libdrm and pciutils install.
func productName(maker Maker, dir, pciID string) string {
	if name, _ := text(dir, "product_name"); name != "" {
		return name
	}
	vendor, device, _ := strings.Cut(strings.ToLower(pciID), ":")
	if revision, err := text(dir, "revision"); err == nil && maker == AMD {
		list, _ := text("/usr/share/libdrm/amdgpu.ids")
		if name := restOfLine(list, strings.ToUpper(device+",\t"+strings.TrimPrefix(revision, "0x")+",\t")); name != "" {
			return name
		}
	}
	for _, path := range []string{"/usr/share/hwdata/pci.ids", "/usr/share/misc/pci.ids"} {
		list, _ := text(path)
		if name := nameInPCIList(list, vendor, device); name != "" {
			return string(maker) + " " + name
		}
	}
	return fmt.Sprintf("%s GPU %s:%s", maker, vendor, device)
}

// nameInPCIList looks among a vendor's devices, which are the indented lines after its own.
func nameInPCIList(list, vendor, device string) string {
	_, devices, _ := strings.Cut(list, "\n"+vendor+"  ")
	_, devices, _ = strings.Cut(devices, "\n")
	for line := range strings.Lines(devices) {
		if name, ok := strings.CutPrefix(line, "\t"+device+"  "); ok {
			return strings.TrimSpace(name)
		}
		if line[0] != '\t' && line[0] != '#' {
			break
		}
	}
	return ""
}

func restOfLine(list, start string) string {
	_, rest, _ := strings.Cut(list, "\n"+start)
	rest, _, _ = strings.Cut(rest, "\n")
	return rest
}
