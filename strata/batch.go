package strata

import (
	"math"
	"strings"
)

// This file joins the legs of a batched request. A lone request runs by itself; when a second
// comes, each moves into a slot, and the last one left may move out again. The engine prints a
// summary for every such leg, as if it were a request, and none for what it decodes in a slot.

// batch is what one start's lines have said of its slots. Requests are named by their index in the log.
type batch struct {
	slots      map[int]*stay
	alone      *int  // the request whose latest leg ran outside the slots
	entering   *stay // the next summary is the leg that admits a request to this stay
	leaving    *stay // or may go on from this one
	busy       *period
	drafts     bool // the slots speculate
	unreported int  // batched requests whose done line, if the file has the server's output too, is yet to come
}

// A stay is one request's time in a slot.
type stay struct {
	request, took int // took counts the tokens that the slot began with
	held          int // and held those that it ended with; 0 until the log says so
	period        *period
}

// A period lasts until the slots are idle again.
type period struct {
	stays   []*stay
	decoded *int // the tokens of all its stays, if the line that ends it fixes their number
}

func (p *parser) batchLine(text string) {
	var c captured
	b := &p.batch
	switch {
	case strings.Contains(text, "MTP"):
		b.drafts = true
	case c.match(text, "slot # takes # tokens"):
		p.current()
		if b.slots == nil || len(b.slots) > maxSlots {
			b.slots = map[int]*stay{}
		}
		b.entering = &stay{request: -1, took: c.count(1)}
		b.slots[c.count(0)] = b.entering
	case c.match(text, "slot # gave back # tokens"):
		s := b.slots[c.count(0)]
		if s != nil && s.request >= 0 && s.held == 0 && c.count(1) >= s.took && strings.Contains(c.rest, "all it holds") {
			b.leaving = s
			p.endStay(s, c.count(1))
			p.endLastStay(s.period)
		}
	case c.match(text, "# windows, avg # rows, *; # rows/s over # ms") && b.busy != nil:
		// Each row is a token, unless the slots draft. Both figures are rounded; together they may leave one number.
		windows, rows, rate, ms := c.numbers[0], c.numbers[1], c.numbers[2], c.numbers[3]
		least := math.Ceil(max(windows*(rows-0.005), (rate-0.05)*(ms-0.5)/1000))
		most := math.Floor(min(windows*(rows+0.005), (rate+0.05)*(ms+0.5)/1000))
		if least == most && most < 1<<30 && rows <= float64(len(b.busy.stays)) && len(b.busy.stays) <= maxSlots && !b.drafts {
			b.busy.decoded = new(int(most))
			p.endLastStay(b.busy)
		}
		b.busy = nil
	}
}

func (p *parser) endStay(s *stay, held int) {
	q := &p.Requests[s.request]
	s.held, q.Generated, q.AtLeast = held, q.Generated+held-s.took, false
}

// endLastStay gives a period's remaining tokens to its one stay of unknown length, if there is just one.
func (p *parser) endLastStay(of *period) {
	if of.decoded == nil {
		return
	}
	left := *of.decoded
	var open []*stay
	for _, s := range of.stays {
		if s.held == 0 {
			open = append(open, s)
		} else {
			left -= s.held - s.took
		}
	}
	if len(open) == 1 && left >= 0 {
		p.endStay(open[0], open[0].took+left)
	}
}

// leg takes a summary line, which begins a request or goes on with one.
func (p *parser) leg(q Request) {
	b := &p.batch
	entering, leaving, prompt := b.entering, b.leaving, *q.PromptTokens
	b.entering, b.leaving = nil, nil
	if entering != nil && entering.took != prompt {
		entering = nil
	}
	// A later leg's prompt is the request's own with its output so far.
	switch {
	case leaving != nil && prompt == leaving.held+1:
		p.join(leaving.request, q)
	case entering != nil && b.alone != nil && p.Requests[*b.alone].goesOnIn(q):
		p.join(*b.alone, q)
		b.alone = nil
	default:
		p.add(q)
	}
	if entering == nil {
		b.alone = new(p.latest)
		return
	}
	if b.busy == nil {
		b.busy = &period{}
	}
	entering.request, entering.period, b.busy.stays = p.latest, b.busy, append(b.busy.stays, entering)
	p.batched(p.latest).AtLeast = true
}

// goesOnIn reports whether a leg that enters a slot belongs to the request. The server may not have taken all of its last round.
func (q Request) goesOnIn(leg Request) bool {
	prompt, whole := *leg.PromptTokens, orZero(q.PromptTokens)+q.Generated
	return prompt == whole || (prompt > orZero(q.PromptTokens) && prompt < whole && *leg.Reused >= prompt-1)
}

func (p *parser) join(request int, leg Request) {
	q := p.batched(request)
	q.Generated, q.Finish, q.AtLeast = *leg.PromptTokens-orZero(q.PromptTokens)+leg.Generated, leg.Finish, false
	p.latest = request
}

// batched marks a request. What one leg says of its decoding does not hold for the whole.
func (p *parser) batched(request int) *Request {
	q := &p.Requests[request]
	if !q.Batched {
		p.batch.unreported++
	}
	q.Batched, q.DecodeMilliseconds, q.DecodeRate, q.DraftsOffered, q.DraftsAccepted = true, nil, nil, nil, nil
	p.unpaired = false
	return q
}
