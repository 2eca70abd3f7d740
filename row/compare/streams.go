package compare

import (
	"fmt"
	"strings"
)

// totalSpeed names the rate of all streams together. That of each stream flatters a server that queues them.
const totalSpeed = "total speed"

// ofStreams reports whether the figures are of several requests that were sent at once.
func (s *sample) ofStreams() bool { return s.parts[0].of != nil && s.parts[0].of.Streams > 1 }

// total is the race in a group's total speed, which has no field unless the group is of streams.
func (k *ranking) total(group string) race {
	if r := k.race(Throughput, group); len(r.field) > 0 && r.field[0].ofStreams() {
		return r
	}
	return race{}
}

// totals says who has the highest total speed, in each group but the headline's.
func (k *ranking) totals() (list []string) {
	said := map[string]bool{k.group: true}
	for _, p := range k.pools {
		for _, s := range p.of(Throughput) {
			if said[s.group] {
				continue
			}
			said[s.group] = true
			if r := k.total(s.group); r.won() {
				text := fmt.Sprintf("With %s, %s%s", work(r.field[0].parts[0].of), r.words(totalSpeed), scope(r.entries...))
				list = append(list, strings.Join(append([]string{text}, k.losses(r)...), "; ")+".")
			}
		}
	}
	return list
}
