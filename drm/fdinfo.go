package drm

import (
	"regexp"
	"strconv"
	"strings"
)

// client is one opening of a card, as its fdinfo describes it.
type client struct {
	pid int
	// sized is false on a kernel that does not say what a client holds.
	sized bool
	// local is in the card's own memory, mapped in the host's, and evicted belongs in local but was moved out.
	local, mapped, evicted int64
	engines                map[string]engine
}

// engine is a client's use of one of a card's engines: nanoseconds, or cycles out of a total.
type engine struct{ busy, total int64 }

var (
	localRegion  = regexp.MustCompile(`^(vram|local)\d*$`)
	mappedRegion = regexp.MustCompile(`^(gtt|system\d+|stolen(-system\d+)?)$`)
	// workEngine leaves out the engines for video and copies, on which no model runs.
	workEngine = regexp.MustCompile(`^(gfx|compute|render|rcs|ccs)$`)
)

func parseClient(pid int, info map[string]string) client {
	c := client{pid: pid, engines: map[string]engine{}}
	// Newer kernels keep the older keys as aliases.
	for _, family := range []string{"drm-resident-", "drm-memory-"} {
		for key, value := range info {
			region, ok := strings.CutPrefix(key, family)
			if !ok {
				continue
			}
			switch bytes, ok := amount(value); {
			case !ok:
				return client{pid: pid}
			case localRegion.MatchString(region):
				c.local, c.sized = c.local+bytes, true
			case mappedRegion.MatchString(region):
				c.mapped, c.sized = c.mapped+bytes, true
			}
		}
		if c.sized {
			break
		}
	}
	c.evicted, _ = amount(info["amd-evicted-vram"])
	for key, value := range info {
		for _, family := range []string{"drm-engine-", "drm-cycles-"} {
			if name, ok := strings.CutPrefix(key, family); ok && workEngine.MatchString(name) {
				busy, _ := strconv.ParseInt(strings.TrimSuffix(value, " ns"), 10, 64)
				total, _ := strconv.ParseInt(info["drm-total-cycles-"+name], 10, 64)
				c.engines[name] = engine{busy, total}
			}
		}
	}
	return c
}

// amount reads a size, whose unit changes with its value.
func amount(value string) (bytes int64, ok bool) {
	digits, unit, _ := strings.Cut(value, " ")
	shift, ok := map[string]int{"": 0, "KiB": 10, "MiB": 20, "GiB": 30}[unit]
	n, err := strconv.ParseUint(digits, 10, 50-shift)
	if !ok || err != nil {
		return 0, false
	}
	return int64(n) << shift, true
}
