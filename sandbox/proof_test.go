package sandbox

import "testing"

func TestHoldsDoesNotTrustTheState(t *testing.T) {
	for _, fence := range []Fence{NetNS, IPFilter} {
		held := func() Proof {
			p := Proof{Fence: fence, State: Held}
			for _, name := range fence.Checks() {
				p.Checks = append(p.Checks, Check{Name: name, Passed: true})
			}
			return p
		}
		if !held().Holds() {
			t.Errorf("%s: a whole proof does not hold", fence)
		}
		for name, spoil := range map[string]func(*Proof){
			"state open":         func(p *Proof) { p.State = Open },
			"a failed check":     func(p *Proof) { p.Checks[0].Passed = false },
			"a missing check":    func(p *Proof) { p.Checks = p.Checks[1:] },
			"no checks":          func(p *Proof) { p.Checks = nil },
			"a failed new check": func(p *Proof) { p.Checks = append(p.Checks, Check{Name: "new"}) },
			"an unknown fence":   func(p *Proof) { p.Fence = "wall" },
		} {
			p := held()
			if spoil(&p); p.Holds() {
				t.Errorf("%s holds with %s", fence, name)
			}
		}
	}
}
