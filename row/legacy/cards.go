package legacy

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/residency"
)

// roster lists the cards on the bus, each under a name of its own: its UUID, or
// where that was blanked, gpu-0, gpu-1 and so on by its position.
type roster struct {
	cards []residency.Card
	main  string // the card whose posture the harness reads
}

func readRoster(root node) roster {
	var r roster
	for i, line := range root.get("posture_before", "boards_on_bus").texts() {
		const longest = 256 // every posture repeats it
		line = strings.ToValidUTF8(line[:min(len(line), longest)], "")
		fields := append(strings.Split(line, ","), "", "", "") // index, UUID, name, bus id
		card := residency.Card{Index: i, UUID: strings.TrimSpace(fields[1]), Name: strings.TrimSpace(fields[2]), BusID: strings.TrimSpace(fields[3])}
		if !strings.HasPrefix(card.UUID, "GPU-") || r.index(card.UUID) >= 0 {
			card.UUID = alias(i)
		}
		r.cards = append(r.cards, card)
	}
	r.main = r.identify(root.get("posture_before", "card"), "").UUID
	return r
}

func alias(position int) string { return fmt.Sprint("gpu-", position) }

func (r roster) index(uuid string) int {
	return slices.IndexFunc(r.cards, func(c residency.Card) bool { return c.UUID == uuid })
}

// find gives the card with a UUID, or failing that, the one at a position. The
// harness writes every list and object of cards in the order of the bus.
func (r roster) find(uuid string, position int) residency.Card {
	if i := r.index(uuid); i >= 0 {
		return r.cards[i]
	}
	if position < len(r.cards) {
		return r.cards[position]
	}
	return residency.Card{Index: position, UUID: alias(position)}
}

// identify finds the card that a lone posture describes: by UUID, by name, or
// else the first. It never gives the card named other.
func (r roster) identify(posture node, other string) residency.Card {
	uuid, name := posture.peek().get("uuid").text(), posture.peek().get("name").text()
	for _, fits := range []func(residency.Card) bool{
		func(c residency.Card) bool { return c.UUID == uuid },
		func(c residency.Card) bool { return c.Name == name },
	} {
		if i := slices.IndexFunc(r.cards, func(c residency.Card) bool { return c.UUID != other && fits(c) }); i >= 0 {
			return r.cards[i]
		}
	}
	if first := r.find("", 0); first.UUID != other {
		return first
	}
	return r.find("", 1)
}

// snapshot lists every card, with the given ones in their places.
func (r roster) snapshot(read ...residency.Card) residency.Snapshot {
	s := residency.Snapshot{Cards: slices.Clone(r.cards)}
	for _, card := range read {
		if i := slices.IndexFunc(s.Cards, func(c residency.Card) bool { return c.UUID == card.UUID }); i >= 0 {
			s.Cards[i] = card
		} else {
			s.Cards = append(s.Cards, card)
		}
	}
	for i := range s.Cards {
		if s.Cards[i].Processes == nil {
			s.Cards[i].Unreadable = []residency.Unreadable{{Field: residency.FieldProcesses, Reason: "the source does not list them by card"}}
		}
	}
	return s
}

// readPosture fills a card from nvidia-smi's fields, which are all strings. One
// that is no number, such as "[N/A]", is left to become a claim.
func readPosture(card residency.Card, n node) residency.Card {
	number := func(key, prefix string) float64 {
		f, err := strconv.ParseFloat(strings.TrimPrefix(n.peek().get(key).text(), prefix), 64)
		if err != nil || !(f >= 0 && f <= math.MaxInt32) {
			return math.NaN()
		}
		n.get(key).take()
		return f
	}
	watts := func(key string) *float64 { return optional(number(key, "")) }
	whole := func(key string) *int { return rounded[int](number(key, "")) }
	bytes := func(key string) *int64 { return rounded[int64](number(key, "") * mib) }

	card.Name, card.BusID = cmp.Or(n.get("name").text(), card.Name), cmp.Or(n.get("pci.bus_id").text(), card.BusID)
	card.VBIOSVersion = n.get("vbios_version").text()
	card.MemoryTotalBytes, card.MemoryFreeBytes, card.MemoryUsedBytes = bytes("memory.total"), bytes("memory.free"), bytes("memory.used")
	card.PowerDrawWatts, card.PowerLimitWatts, card.EnforcedPowerLimitWatts = watts("power.draw"), watts("power.limit"), watts("enforced.power.limit")
	card.DefaultPowerLimitWatts, card.MaxPowerLimitWatts = watts("power.default_limit"), watts("power.max_limit")
	card.SMClockMHz, card.MaxSMClockMHz, card.MemoryClockMHz = whole("clocks.sm"), whole("clocks.max.sm"), whole("clocks.mem")
	card.PCIeGeneration, card.MaxPCIeGeneration = whole("pcie.link.gen.current"), whole("pcie.link.gen.max")
	card.PCIeWidthLanes, card.MaxPCIeWidthLanes = whole("pcie.link.width.current"), whole("pcie.link.width.max")
	card.TemperatureCelsius, card.UtilizationPercent = whole("temperature.gpu"), whole("utilization.gpu")
	card.PerformanceState = rounded[int](number("pstate", "P"))
	if mask, err := strconv.ParseUint(n.peek().get("clocks_throttle_reasons.active").text(), 0, 64); err == nil {
		card.ClockEvents = residency.ClockEvents(mask)
	}
	if mode := n.peek().get("persistence_mode").text(); mode == "Enabled" || mode == "Disabled" {
		n.get("persistence_mode").take()
		card.PersistenceMode = new(mode == "Enabled")
	}
	return card
}

// readBoards reads the short form of a posture, which has an entry for each card.
func (r roster) readBoards(boards node) []residency.Card {
	var cards []residency.Card
	for i, n := range boards.items() {
		card := r.find(n.peek().get("uuid").text(), i)
		card.MemoryUsedBytes, card.PowerDrawWatts = n.get("memory_mib").scaled(mib), optional(n.get("watts").number())
		card.SMClockMHz, card.TemperatureCelsius = n.get("sm_mhz").count(), n.get("temp_c").count()
		cards = append(cards, card)
	}
	return cards
}

// readProcesses gives the cards that hold the engine's processes. Where its
// UUID was blanked, a process belongs to the first free card with just its memory.
func (r roster) readProcesses(memory node) []residency.Card {
	perCard := memory.peek().get("per_board_mib").members()
	cards := make([]residency.Card, min(len(perCard), maxCards))
	for i := range cards {
		cards[i] = r.find(perCard[i].key, i)
	}
	for _, n := range memory.get("procs").items() {
		uuid, held := n.peek().get("uuid").text(), n.peek().get("mib").number()
		at := slices.IndexFunc(cards, func(c residency.Card) bool { return c.UUID == uuid })
		for i := 0; at < 0 && i < len(cards); i++ {
			if cards[i].Processes == nil && perCard[i].number() == held {
				at = i
			}
		}
		if at >= 0 && n.peek().get("pid").count() != nil {
			cards[at].Processes = append(cards[at].Processes, residency.Process{
				PID: *n.get("pid").count(), Name: n.get("name").text(), Kind: residency.Compute, Bytes: n.get("mib").scaled(mib),
			})
		}
	}
	return cards
}

func rounded[T int | int64](f float64) *T {
	if !known(f) {
		return nil
	}
	return new(T(math.Round(f)))
}
