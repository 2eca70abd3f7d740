package machine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/drm"
	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/nvml"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// Vendors lists the GPU vendors, in the order in which their cards are numbered.
func Vendors() []Vendor { return []Vendor{NVIDIA(), AMD(), Intel()} }

// Vendor is a maker of GPUs. Its Name and Open are needed.
type Vendor struct {
	Name string
	Open func() Driver
	// Variables select its cards, so a spec may not set them. The first that is set for this process is a grant.
	Variables []string
	// Grants are read as grants too, but a spec may set them.
	Grants []string
	// Selectors choose cards by numbers that only the runtime knows. An engine that has one of these or of Grants sees every card.
	Selectors []string
	// Libraries match the files of its driver and runtime, for [Vendor.LibraryPath].
	Libraries []string
	// Select gives an engine's variables for the vendor's chosen cards, of which there may be none.
	Select func(cards []Device) map[string]string
	// Steer gives further ones for an engine from which no card can be hidden, as it has no sandbox.
	Steer func(cards []Device, alone bool) map[string]string
}

// Driver is a vendor's open driver.
type Driver struct {
	// Cards reads the cards, and is closed with the machine if it has a Close. Without a driver it is a [residency.FixedDriver].
	Cards residency.Driver
	// Meter gives a meter of some cards, whose sources have their UUIDs as IDs. It may be nil.
	Meter func(uuids ...string) energy.Meter
	// Describe gives the fields of a card's Device from Handle on. It may be nil.
	Describe func(card residency.Card) Device
	// Absent says why there is no driver, if there is none.
	Absent error
	// CardsCure and CounterCure tell how to get cards that are listed, and cards that count their energy.
	CardsCure, CounterCure string
}

// Among gives those of the cards that are the vendor's.
func (v Vendor) Among(cards []Device) []Device {
	return keep(cards, func(d Device) bool { return d.Vendor == v.Name })
}

// NVIDIA reads cards through NVML, and selects them as CUDA does.
func NVIDIA(options ...nvml.Option) Vendor {
	const visible = "CUDA_VISIBLE_DEVICES"
	libraries := []string{"libcuda.so*", "libnvidia-ml.so*", "libcudart.so*", "libcublas.so*", "libcudnn.so*", "libnccl.so*"}
	return Vendor{Name: "nvidia", Variables: []string{visible}, Libraries: libraries, Open: func() Driver {
		d := Driver{
			Describe:    func(card residency.Card) Device { return describeNVIDIA("/", card) },
			CardsCure:   "An NVIDIA GPU needs its driver on Linux, and nvidia-smi should list it.",
			CounterCure: "Use a GPU from Volta on, or measure the whole machine with --meter.",
		}
		library, err := nvml.Open(options...)
		if d.Cards, d.Absent = nvml.Unavailable(err), err; err == nil {
			d.Cards, d.Meter = library, library.Meter
		} else if absent, ok := errors.AsType[*nvml.UnavailableError](err); ok && absent.Cause == nvml.NoCgo {
			d.CardsCure = "See cgo."
		}
		return d
	}, Select: func(cards []Device) map[string]string {
		env := map[string]string{"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
		// Jetson's one GPU has a UUID of another form, which CUDA does not know.
		if len(cards) > 0 && (len(cards) > 1 || !cards[0].UnifiedMemory || strings.HasPrefix(cards[0].UUID, "GPU-")) {
			env[visible] = strings.Join(UUIDs(cards), ",")
		}
		return env
	}, Steer: func(cards []Device, _ bool) map[string]string {
		if len(cards) > 0 {
			return nil
		}
		return map[string]string{visible: "-1"}
	}}
}

var deviceMinor = regexp.MustCompile(`(?m)^Device Minor:\s*(\d+)`)

// describeNVIDIA finds no nodes under WSL2 or on a Jetson, whose devices then all enter the sandbox.
func describeNVIDIA(root string, card residency.Card) Device {
	d := Device{Backends: []row.Backend{row.BackendCUDA, row.BackendVulkan}}
	address := strings.ToLower(card.BusID[max(0, len(card.BusID)-len("0000:00:00.0")):])
	about, _ := os.ReadFile(filepath.Join(root, "proc/driver/nvidia/gpus", address, "information"))
	minor := deviceMinor.FindSubmatch(about)
	if minor == nil {
		return d
	}
	d.Nodes = []string{filepath.Join(root, "dev/nvidia"+string(minor[1]))}
	displays, _ := os.ReadDir(filepath.Join(root, "sys/bus/pci/devices", address, "drm"))
	for _, node := range displays {
		d.Nodes = append(d.Nodes, filepath.Join(root, "dev/dri", node.Name()))
	}
	// CUDA makes this node through a setuid program, which cannot work in the sandbox.
	if !d.try(filepath.Join(root, "dev/nvidia-uvm")) {
		d.Cure = "Run `nvidia-modprobe -u -c 0` first; in a container, pass the node in."
	}
	return d
}

// try notes a node that cannot be opened.
func (d *Device) try(node string) (open bool) {
	err := mayOpen(node)
	switch {
	case errors.Is(err, fs.ErrPermission):
		d.Closed, d.Cure = "this user may not open "+node, "Join the group that owns it, usually with `sudo usermod -aG render,video $USER`, and log in again."
	case err != nil:
		d.Closed, d.Cure = node+" is missing", "In a container, pass it in with --device "+node+"."
	}
	return err == nil
}

// AMD reads Radeon cards and APUs from the kernel's files, by default this machine's.
func AMD(roots ...drm.Roots) Vendor {
	v := fromKernel(drm.AMD, roots)
	v.Libraries = []string{"libamdhip64.so*", "libhsa-runtime64.so*", "librocblas.so*", "libvulkan.so*"}
	v.Grants, v.Selectors = []string{"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"}, append(v.Selectors, "GPU_DEVICE_ORDINAL")
	v.Steer = func(cards []Device, alone bool) map[string]string {
		env := steerVulkan(cards, alone)
		// HIP obeys CUDA's variable unless it has its own, which counts within the runtime's.
		var all, within []string
		for i, card := range cards {
			all, within = append(all, strconv.Itoa(card.Ordinal)), append(within, strconv.Itoa(i))
		}
		if env["HIP_VISIBLE_DEVICES"] = "-1"; len(cards) > 0 {
			env["ROCR_VISIBLE_DEVICES"], env["HIP_VISIBLE_DEVICES"] = strings.Join(all, ","), strings.Join(within, ",")
		}
		return env
	}
	return v
}

// Intel reads Arc cards and integrated GPUs from the kernel's files, by default this machine's.
func Intel(roots ...drm.Roots) Vendor {
	v := fromKernel(drm.Intel, roots, row.BackendSYCL)
	v.Libraries = []string{"libze_loader.so*", "libsycl.so*", "libmkl_core.so*", "libdnnl.so*", "libtbb.so*", "libumf.so*", "libtcm.so*", "libvulkan.so*"}
	v.Selectors = append(v.Selectors, "ONEAPI_DEVICE_SELECTOR", "ZE_AFFINITY_MASK")
	return v
}

func fromKernel(maker drm.Maker, roots []drm.Roots, more ...row.Backend) Vendor {
	return Vendor{
		Name: strings.ToLower(string(maker)), Selectors: []string{"GGML_VK_VISIBLE_DEVICES", "MESA_VK_DEVICE_SELECT"}, Steer: steerVulkan,
		Open: func() Driver {
			driver := drm.Open(maker, append(roots, drm.Roots{})[0])
			return Driver{
				Cards: driver, Meter: driver.Meter,
				CardsCure:   fmt.Sprintf("An %s GPU needs its driver in Linux, which lists it in /sys/class/drm.", maker),
				CounterCure: "None is needed where power is sampled; otherwise read a wall meter.",
				Describe: func(card residency.Card) Device {
					about, _ := driver.Device(card.UUID)
					return describeDRM(about, more)
				},
			}
		},
	}
}

func describeDRM(about drm.Device, more []row.Backend) Device {
	d := Device{Handle: about.Handle, Integrated: about.Integrated, Unmetered: about.Unmetered}
	d.Nodes = keep(each.Once(nil, about.Render, about.Primary, about.KFD), func(node string) bool { return node != "" })
	if about.Render != "" && !d.try(about.Render) {
		return d
	}
	if about.KFD != "" && d.try(about.KFD) {
		d.Backends = []row.Backend{row.BackendROCm}
	} else if d.Closed != "" {
		d.Closed += ", which ROCm needs and Vulkan does not"
	}
	d.Backends = append(append(d.Backends, row.BackendVulkan), more...)
	return d
}

// steerVulkan has Mesa show one card alone. It has no way to show several.
func steerVulkan(cards []Device, alone bool) map[string]string {
	env := map[string]string{}
	if len(cards) == 1 && alone {
		env["DRI_PRIME"] = strings.NewReplacer(":", "_", ".", "_").Replace(cards[0].UUID) + "!"
	}
	return env
}
