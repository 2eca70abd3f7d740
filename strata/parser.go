package strata

import (
	"encoding/json"
	"strings"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/plain"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

// parser builds a Log from lines, which may arrive over time.
type parser struct {
	Log
	patterns patterns
	line     int
	full     bool // a limit was reached
	reloads  int  // sessions that came up, by either log's account

	// The state of the current start.
	seen     once
	serving  bool // it is past its start-up lines
	dead     bool
	prompt   int  // the size of the prompt that the server is reading; -1 if several are
	unpaired bool // the other log has yet to report the latest request
}

// once is a set of the lines that a start prints only one time.
type once uint8

const (
	onceAnnounced once = 1 << iota
	onceLaunched
	oncePack
	onceProfile
	onceSession
	onceHitPath
)

func newParser() *parser {
	return &parser{Log: Log{Starts: []Start{}, Requests: []Request{}}, patterns: patterns{}}
}

// feed reads text, whose last line is taken to be cut off unless it is ended.
func (p *parser) feed(text string) {
	for text != "" && !p.full {
		line, rest, ended := strings.Cut(text, "\n")
		text = rest
		p.line++
		p.CutOff = !ended && !strings.HasSuffix(line, "\r")
		for part := range strings.SplitSeq(line, "\r") {
			if len(part) > len("strata") && len(part) <= maxLineBytes {
				p.read(part)
			}
		}
	}
}

// read takes one line. A time stamp or a test runner's dots may stand before what Strata wrote.
func (p *parser) read(line string) {
	if _, text, ok := strings.Cut(line, "[strata] "); ok {
		p.server(text)
	} else if _, text, ok := strings.Cut(line, "strata generate: "); ok {
		p.startUp(text)
	} else if _, text, ok := strings.Cut(line, "strata serve: "); ok {
		p.serve(strings.TrimSpace(text))
	} else if _, text, ok := strings.Cut(line, "strata verify: "); ok {
		p.window(text)
	} else if strings.Contains(line, recordMark) {
		p.record(line)
	} else if strings.HasPrefix(line, "ready: http") {
		p.current().Up, p.serving = true, true
	}
	if strings.Contains(line, "have experts out of VRAM") {
		p.current().LeftVRAM = true
	}
}

func (p *parser) current() *Start {
	if len(p.Starts) == 0 {
		p.begin()
	}
	return &p.Starts[len(p.Starts)-1]
}

func (p *parser) begin() {
	p.Starts = append(p.Starts, Start{Line: p.line})
	p.seen, p.serving, p.prompt, p.unpaired = 0, false, 0, false
	p.full = p.full || len(p.Starts) > maxStarts
}

// opening returns the start that a start-up line belongs to. Older engines
// announce no start, so a new one shows only in lines that come again.
func (p *parser) opening(kind once) *Start {
	if p.serving {
		p.begin()
	}
	return p.repeated(kind)
}

func (p *parser) startUp(text string) {
	c := captured{patterns: p.patterns}
	switch {
	case c.match(text, "PCIe probe:"), c.match(text, "layer split across"), c.match(text, "this CPU has"):
		p.opening(0)
	case c.match(text, "native pack:"):
		p.opening(oncePack)
	case c.match(text, "profile *: # ranked pairs"):
		p.opening(onceProfile).TotalExperts = new(c.count(0))
	case c.match(text, "# MiB of weights loaded"):
		addBytes(&p.opening(0).DenseBytes, c.bytes(0, mib))
	case c.match(text, "# native projection matrices, # MiB"):
		addBytes(&p.opening(0).DenseBytes, c.bytes(1, mib))
	case c.match(text, "experimental native * head, # bytes"):
		addBytes(&p.opening(0).DenseBytes, c.bytes(0, 1))
	case c.match(text, "GPU 0: "):
		name, _, _ := strings.Cut(c.rest, ", compute capability")
		p.opening(0).GPU = quote(name)
	case c.match(text, "expert arena: "):
		s := p.opening(0)
		s.ArenaLine, s.ArenaPages = quote(c.rest), pagesOf(c.rest)
	case c.match(text, "experts via mmap"):
		p.opening(0).Mmap = true
	case c.match(text, "expert cache # slots, # GiB"), c.match(text, "layer split: CUDA*, expert cache # slots (# GiB)"):
		addBytes(&p.current().CacheBytes, c.bytes(1, gib))
	case c.match(text, "# expert-pool workers"):
		p.current().PoolWorkers = new(c.count(0))
	case c.match(text, "session is up"):
		s := p.repeated(onceSession)
		if _, version, ok := strings.Cut(c.rest, "(engine "); ok && strings.Contains(version, ")") {
			s.Version = quote(version[:strings.Index(version, ")")])
		}
		s.Up = true
		p.reloads++
	case c.match(text, "token graph hit path: # resident experts"):
		p.repeated(onceHitPath).ResidentExperts = new(c.count(0))
	}
}

// repeated is opening, for the lines that close the start-up.
func (p *parser) repeated(kind once) *Start {
	if p.seen&kind != 0 {
		p.begin()
	}
	s := p.current()
	p.seen |= kind
	return s
}

func addBytes(sum *int64, n int64) { *sum = min(*sum+n, 1<<50) }

func quote(text string) string {
	return strings.Clone(plain.Clip(strings.TrimSpace(text[:min(len(text), 4*maxQuoted)]), maxQuoted))
}

func pagesOf(arena string) Pages {
	switch {
	case strings.Contains(arena, "skipped ("+noLargePages+")"):
		return PagesSkipped
	case strings.Contains(arena, "using 4 KB pages"):
		return PagesSmall
	case strings.Contains(arena, "transparent huge pages requested"):
		return PagesTransparent
	case strings.Contains(arena, "hugetlb 2 MB pages"), strings.Contains(arena, "large pages ("):
		return PagesLarge
	}
	return ""
}

func (p *parser) window(text string) {
	c := captured{patterns: p.patterns}
	if !c.match(text, "window up to # tokens") {
		return
	}
	s := p.current()
	w := Window{Tokens: c.count(0), ZeroDoorbell: strings.Contains(c.rest, "zero-doorbell graph"), Text: "strata verify: " + quote(text)}
	if len(s.Windows) < maxCards {
		s.Windows = append(s.Windows, w)
	} else if !w.ZeroDoorbell {
		s.Windows[maxCards-1] = w
	}
	p.serving = true
}

func (p *parser) serve(text string) {
	c := captured{patterns: p.patterns}
	switch {
	case c.match(text, "prompt # tokens = # reused + * read in # ms *, # generated in # ms (# tok/s)"):
		p.summary(c)
	case c.match(text, "decode expert cache hit rate: #%"):
		p.hitRate(c)
	case c.match(text, "the prompt path borrows # "), c.match(text, "CUDA* prompt path borrows # of"):
		s := p.current()
		s.BorrowSlots = new(min(orZero(s.BorrowSlots)+c.count(0), 1<<30))
	case c.match(text, "the prompt path allocates its own buffers"):
		s := p.current()
		s.BorrowSlots = new(orZero(s.BorrowSlots))
	case c.match(text, "# MiB of VRAM free with everything loaded"):
		s := p.current()
		s.FreeVRAMMiB, s.LowVRAM, p.serving = new(c.count(0)), strings.Contains(c.rest, "LOW"), true
	}
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

func (p *parser) summary(c captured) {
	if p.CutOff && !strings.Contains(c.rest, "checkpoint") {
		return
	}
	q := Request{
		Source: FromEngine, PromptTokens: new(c.count(0)), Reused: new(c.count(1)), Generated: c.count(3),
		PromptMilliseconds: new(c.numbers[2]), DecodeMilliseconds: new(c.numbers[4]), DecodeRate: new(c.numbers[5]),
	}
	if strings.Contains(c.rest, "(cancelled)") {
		q.Finish = "cancel"
	}
	if c.match(c.rest, ", drafts accepted # of #") {
		q.DraftsAccepted, q.DraftsOffered = new(c.count(0)), new(c.count(1))
	}
	p.add(q)
}

// hitRate completes the request before it. The counts come first, since a printed 100.0% can hide a miss.
func (p *parser) hitRate(c captured) {
	if len(p.Requests) == 0 || p.Requests[len(p.Requests)-1].Start != len(p.Starts)-1 {
		return // an excerpt that begins here
	}
	q := &p.Requests[len(p.Requests)-1]
	q.HitRate = new(c.numbers[0] / 100)
	if !c.match(c.rest, " (# hits / # lookups)") {
		return
	}
	q.HitRate = nil
	if c.numbers[1] > 0 {
		q.HitRate = new(c.numbers[0] / c.numbers[1])
	}
	if c.match(c.rest, "; # more read by the GPU * of all # routed") && c.numbers[1] > 0 {
		q.PCIeShare = new(c.numbers[0] / c.numbers[1])
	}
}

func (p *parser) server(text string) {
	c := captured{patterns: p.patterns}
	switch {
	case c.match(text, "done: # tokens in # s (# tok/s)"):
		p.done(c)
	case c.match(text, "reading the prompt: # of # tokens"):
		if p.prompt == 0 || p.prompt == c.count(1) {
			p.prompt = c.count(1)
		} else {
			p.prompt = -1
		}
	case c.match(text, "the engine stopped unexpectedly"):
		p.died(text)
	case c.match(text, "the engine had stopped"):
		if !p.dead { // it died between requests
			p.died(text)
		}
	case c.match(text, "the engine is running again"):
		p.opening(0).Up, p.serving, p.dead = true, true, false
		p.reloads++
	case c.match(text, "starting the engine"):
		p.opening(onceAnnounced)
		p.dead = false
	case c.match(text, "#-#-# * engine started: "):
		p.opening(onceLaunched)
	}
}

func (p *parser) died(text string) {
	p.Deaths, p.dead = append(p.Deaths, Death{Line: p.line, Text: quote(text)}), true
	p.full = p.full || len(p.Deaths) > maxStarts
}

func (p *parser) done(c captured) {
	q := Request{Source: FromServer, Generated: c.count(0), DecodeRate: new(c.numbers[2])}
	if p.prompt > 0 {
		q.PromptTokens = new(p.prompt)
	}
	if finish, _, ok := strings.Cut(c.rest, ", cancel="); ok {
		q.Finish = quote(strings.TrimPrefix(finish, " ("))
	}
	if c.match(c.rest, "*, expert cache #% hit") {
		q.HitRate = new(c.numbers[0] / 100)
	}
	p.add(q)
}

// recordMark is in every line that holds a record of /metrics.
const recordMark = `"output_tokens"`

func (p *parser) record(line string) {
	var entry struct{ Engine *record }
	data := []byte(line[max(strings.IndexByte(line, '{'), 0):])
	if _, err := jsontree.Check(data, jsontree.Limits{}); err != nil || json.Unmarshal(data, &entry) != nil {
		return
	}
	if r := entry.Engine; r != nil && r.OutputTokens != nil {
		p.add(r.request())
	}
}

func (p *parser) add(q Request) {
	p.current()
	q.Line, q.Start = p.line, len(p.Starts)-1
	p.serving, p.prompt = true, 0
	// Where both logs go to one file, the engine and the server each report the request.
	if p.unpaired {
		if last := &p.Requests[len(p.Requests)-1]; last.Source != q.Source && last.Generated == q.Generated {
			if last.Source == FromServer {
				*last, q = q, *last
			}
			if last.HitRate == nil {
				last.HitRate = q.HitRate
			}
			p.unpaired = false
			return
		}
	}
	p.Requests, p.unpaired = append(p.Requests, q), true
	p.full = p.full || len(p.Requests) > maxRequests
}
