package strata

import (
	"cmp"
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
	line      int
	full      bool   // a limit was reached
	cardOrder string // as the server last changed it
	reloads   int    // sessions that came up, by either log's account

	// The state of the current start.
	seen     once
	serving  bool // it is past its start-up lines
	dead     bool
	prompt   int  // the size of the prompt that the server is reading; -1 if several are
	unpaired bool // the other log has yet to report the latest request
	latest   int  // the request that the latest summary belongs to; -1 if there is none
	cards    int  // those of a layer split, less the later ones whose cache has been reported
	slots    int  // of the caches so far
	batch    batch
	outside  map[string]bool // the layers that have experts out of VRAM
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
	onceReady
)

func newParser() *parser {
	return &parser{Log: Log{Starts: []Start{}, Requests: []Request{}}, latest: -1}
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
		p.verify(text)
	} else if _, text, ok := strings.Cut(line, "strata batch: "); ok {
		p.batchLine(text)
	} else if strings.Contains(line, "strata mtp: draft layer loaded") {
		p.current().MTP = true
	} else if strings.Contains(line, recordMark) {
		p.record(line)
	} else if strings.HasPrefix(line, "ready: http") {
		p.current().Up, p.serving = true, true
		p.seen |= onceReady
	}
	if layers, _, ok := strings.Cut(line, "have experts out of VRAM"); ok {
		p.moved(layers, true)
	} else if layers, _, ok := strings.Cut(line, "are 100% VRAM resident again"); ok {
		p.moved(layers, false)
	}
}

// moved notes that one card's layers have lent out experts, as to a prompt, or have them back.
func (p *parser) moved(layers string, out bool) {
	s := p.current()
	layers = layers[max(strings.LastIndex(layers, "layers"), 0):]
	if !out {
		delete(p.outside, layers)
	} else if len(p.outside) < maxCards {
		p.outside[layers] = true
	}
	s.LeftVRAM = len(p.outside) > 0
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
	p.latest, p.cards, p.slots, p.batch, p.outside = -1, 0, 0, batch{}, map[string]bool{}
	p.full = p.full || len(p.Starts) > maxStarts
}

// opening returns the start that a start-up line belongs to. Older engines
// announce no start, so a new one shows only in lines that come again, or too late.
func (p *parser) opening(kind once) *Start {
	if p.serving || p.seen&(onceSession|onceHitPath) != 0 {
		p.begin()
	}
	return p.repeated(kind)
}

func (p *parser) startUp(text string) {
	var c captured
	switch {
	case c.match(text, "layer split across # GPUs"):
		p.opening(0)
		p.cards = c.count(0)
	case c.match(text, "PCIe probe:"), c.match(text, "this CPU has"):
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
		// Later lines, such as that of memory handed back, say nothing of its pages.
		if pages := pagesOf(c.rest); pages != "" {
			s := p.opening(0)
			s.ArenaLine, s.ArenaPages = quote(c.rest), pages
		} else if s := p.current(); s.ArenaLine == "" {
			s.ArenaLine = quote(c.rest)
		}
	case c.match(text, "experts via mmap"):
		p.opening(0).Mmap = true
	case c.match(text, "expert cache # slots, # GiB"):
		s := p.opening(0)
		s.CacheBytes, p.slots = 0, 0
		p.cache(s, c)
	case c.match(text, "layer split: CUDA*, expert cache # slots (# GiB)"):
		p.cards--
		p.cache(p.current(), c)
	case c.match(text, "--batch: # slot sessions"):
		p.current().BatchSlots = new(c.count(0))
	case c.match(text, "# expert-pool workers"):
		p.opening(0).PoolWorkers = new(c.count(0))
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

// cache adds one card's expert cache. The slots of only some cards bound nothing.
func (p *parser) cache(s *Start, c captured) {
	addBytes(&s.CacheBytes, c.bytes(1, gib))
	p.slots, s.CacheSlots = min(p.slots+c.count(0), 1<<30), nil
	if p.cards <= 1 {
		s.CacheSlots = new(p.slots)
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

func (p *parser) verify(text string) {
	var c captured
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
	var c captured
	switch {
	case c.match(text, "prompt # tokens = # reused + * read in # ms *, # generated in # ms (# tok/s)"):
		p.summary(c)
	case c.match(text, "decode expert cache hit rate: #%"):
		p.hitRate(c)
	case c.match(text, "the prompt path borrows # "), c.match(text, "CUDA* prompt path borrows # of"):
		s := p.current()
		s.BorrowSlots = new(min(orZero(s.BorrowSlots)+c.count(0), 1<<30))
	case c.match(text, "prompt chunk*: # tokens"):
		p.current().PromptChunk = new(c.count(0))
	case c.match(text, "prompt chunk # -> # tokens"):
		p.current().PromptChunk = new(c.count(1))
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
	p.leg(q)
}

// hitRate completes the request before it. The counts come first, since a printed 100.0% can hide a miss.
func (p *parser) hitRate(c captured) {
	if p.latest < 0 {
		return // an excerpt that begins here
	}
	hit, share := new(c.numbers[0]/100), (*float64)(nil)
	if c.match(c.rest, " (# hits / # lookups)") {
		if hit = nil; c.numbers[1] > 0 {
			hit = new(c.numbers[0] / c.numbers[1])
		}
		if c.match(c.rest, "; # more read by the GPU * of all # routed") && c.numbers[1] > 0 {
			share = new(c.numbers[0] / c.numbers[1])
		}
	}
	// Of several legs the last stands, unless it would hide a miss.
	if q := &p.Requests[p.latest]; !q.Batched || !q.missed() || (Request{HitRate: hit, PCIeShare: share}).missed() {
		q.HitRate, q.PCIeShare = hit, cmp.Or(share, q.PCIeShare)
	}
}

func (p *parser) server(text string) {
	var c captured
	switch {
	case c.match(text, "done: # tokens in # s (# tok/s)"):
		p.done(c)
	case c.match(text, "reading the prompt: # of # tokens"):
		if p.prompt == 0 || p.prompt == c.count(1) {
			p.prompt = c.count(1)
		} else {
			p.prompt = -1
		}
	case c.match(text, "the engine stopped unexpectedly"), c.match(text, "the engine said nothing for"), c.match(text, "replica # had stopped") && !p.dead,
		strings.Contains(text, "The next request starts the engine again"):
		p.died(text)
	case c.match(text, "the engine had stopped"):
		if !p.dead { // it died between requests
			p.died(text)
		}
	case c.match(text, "the engine is running again"):
		if p.latest >= 0 { // else the lines of this start, from either log, have opened it
			p.begin()
		}
		p.repeated(onceReady).Up, p.serving, p.dead = true, true, false
		p.reloads++
	case c.match(text, "replica # is running again"):
		p.dead = false
	case c.match(text, "layer split: card order "):
		order, _, _ := strings.Cut(c.rest, " ")
		p.cardOrder = quote(order)
	case c.match(text, "starting the engine"):
		p.opening(onceAnnounced)
		p.dead = false
	case c.match(text, "#-#-# * engine started: "):
		p.opening(onceLaunched)
		p.batch.drafts = strings.Contains(c.rest, "--batch-mtp")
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
	if c.match(c.rest, "*(+#% of the routed experts over PCIe)") {
		q.PCIeShare = new(c.numbers[0] / 100)
	}
	if p.batch.unreported > 0 { // the engine's lines have told of it
		p.batch.unreported--
		return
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
			last.HitRate, last.PCIeShare = cmp.Or(last.HitRate, q.HitRate), cmp.Or(last.PCIeShare, q.PCIeShare)
			p.unpaired = false
			return
		}
	}
	p.Requests, p.unpaired = append(p.Requests, q), true
	p.latest = len(p.Requests) - 1
	p.full = p.full || len(p.Requests) > maxRequests
}
