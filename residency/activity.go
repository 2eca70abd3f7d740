package residency

import "slices"

const (
	// workPercent is the share of a card's full pace from which a process that draws is working on it.
	workPercent = 15
	// crowdedPercent is the same for the whole card, where a desktop's programs add up.
	crowdedPercent = 40
	// workingPowerShare is the share of its limit that a card must draw for its
	// utilization to count beside a resting engine, whose context alone can hold that at 100%.
	workingPowerShare = 1.0 / 3
	// smallBytes is too little memory to keep a card busy with.
	smallBytes = 256 * mib
	// arrivalBytes is the growth that may be a game or a model, and no window or tab.
	arrivalBytes = gib
)

// pace turns a share of the card's time into a share of what it can do: at idle clocks a desktop takes much of the time.
func (c Card) pace(percent int) float64 {
	if c.SMClockMHz == nil || c.MaxSMClockMHz == nil || *c.SMClockMHz <= 0 || *c.MaxSMClockMHz <= 0 {
		return float64(percent)
	}
	return float64(percent) * min(1, float64(*c.SMClockMHz)/float64(*c.MaxSMClockMHz))
}

// activity is what a card does beyond the work that the driver puts down to processes.
type activity int

const (
	unclear activity = iota
	quiet
	working
)

func (c Card) activity(own []int) activity {
	if c.UtilizationPercent == nil {
		return unclear
	}
	percent := *c.UtilizationPercent
	for _, p := range c.Processes {
		if p.BusyPercent != nil {
			percent -= *p.BusyPercent
		}
	}
	draw, limit := c.PowerDrawWatts, c.EnforcedPowerLimitWatts
	switch {
	case c.pace(percent) < crowdedPercent:
		return quiet
	case held(c, own).listed && draw != nil && limit != nil && *draw < workingPowerShare**limit:
		return unclear
	}
	return working
}

func (p Process) draws() bool { return p.Kind == Graphics || p.Draws }

// unaccounted returns the card's used memory beyond the sizes that are listed, and whether the own pids' memory may be part of it.
func unaccounted(c Card, own []int) (bytes int64, mayBeOwn bool) {
	if c.MemoryUsedBytes == nil || c.WhyUnreadable(FieldProcesses) != "" {
		return 0, false
	}
	ours := held(c, own)
	outside := slices.ContainsFunc(c.Processes, func(p Process) bool { return p.Outside && p.Bytes != nil })
	return max(0, *c.MemoryUsedBytes-held(c, c.pids()).bytes), len(own) > 0 && (ours.unreadable || !ours.listed && !outside)
}

func (c Card) pids() []int {
	pids := make([]int, len(c.Processes))
	for i, p := range c.Processes {
		pids[i] = p.PID
	}
	return pids
}
