package row_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/tokenize"
)

var streamSeeds = flag.Int("streams", 6000, "the number of made-up streams that the contract is held against")

// A paced engine and the way from it. Nothing here was measured.
type paced struct {
	Rate, TTFT float64 // default: 100 tok/s and 0.1 s
	Tokens     int     // default: 256
	Round      int     // tokens in each round of drafts, or the most if Random
	Random     bool
	Whole      bool    // a round comes as one chunk
	Unsaid     bool    // the engine reports no drafts
	Sizes      []int   // tokens in each chunk, repeated
	Jitter     float64 // the share by which a step's time varies
	StopAt     int     // the engine itself stands still before this token,
	Stop       float64 // for so long

	Queue       float64 // the request waits so long before the engine sees it
	HoldAt      float64 // from this time after the request, chunks are held
	Hold, Drain float64 // for so long, and then let go one each Drain seconds
	Split       float64 // the third chunk is late by so much
	Busy        float64 // each chunk is, one time in four, late by up to so much
	Paused      bool    // by benchrow, which records it
	Flush       float64 // chunks are let go every so many seconds,
	FlushChunks int     // or chunks,
	LateClose   bool    // and not at once when the stream ends

	NoTimes  bool    // the engine reports none
	Short    float64 // the share by which its decode time is short
	Launched bool
	Old      bool // the journal has no pauses and no chunk sizes
	Seed     uint64
}

type sent struct {
	at     float64
	tokens int
}

// leave gives the chunks as they leave the engine, and the true decode rate.
func (p paced) leave() (chunks []sent, rate float64, accepted int) {
	random := rand.New(rand.NewPCG(p.Seed, 7))
	at, first, step := p.TTFT, 0, 1/p.Rate
	if p.Round > 0 {
		step *= float64(p.Round)
	}
	if p.Random {
		step *= (1 + 1/float64(p.Round)) / 2
	}
	for made := 0; made < p.Tokens; {
		n, took := max(p.Round, 1), step
		if p.Random {
			n = 1 + random.IntN(p.Round)
		}
		if p.Sizes != nil {
			n = p.Sizes[len(chunks)%len(p.Sizes)]
		}
		if n = min(n, p.Tokens-made); p.Sizes != nil {
			took *= float64(n)
		}
		if made <= p.StopAt && p.StopAt < made+n {
			took += p.Stop
		}
		if made == 0 {
			first = n
		} else {
			at += took * (1 + p.Jitter*(2*random.Float64()-1))
		}
		if made += n; p.Round > 0 {
			accepted += n - 1
		}
		if p.Whole || p.Sizes != nil {
			chunks = append(chunks, sent{at, n})
		} else {
			chunks = append(chunks, slices.Repeat([]sent{{at, 1}}, n)...)
		}
	}
	return chunks, float64(p.Tokens-first) / (at - p.TTFT), accepted
}

// arrive gives the times at which benchrow reads the chunks.
func (p paced) arrive(chunks []sent) []float64 {
	const apart = 20e-6
	times, end := make([]float64, len(chunks)), chunks[len(chunks)-1].at
	behind, random := false, rand.New(rand.NewPCG(p.Seed, 9))
	for i, c := range chunks {
		at := c.at
		switch {
		case p.FlushChunks > 0:
			at = chunks[min(i/p.FlushChunks*p.FlushChunks+p.FlushChunks, len(chunks))-1].at
		case p.Flush > 0 && p.LateClose:
			at = math.Ceil(at/p.Flush) * p.Flush
		case p.Flush > 0:
			at = min(math.Ceil(at/p.Flush)*p.Flush, end)
		}
		if at += p.Queue; at >= p.HoldAt && at < p.HoldAt+p.Hold {
			at, behind = p.HoldAt+p.Hold, true
		}
		if random.IntN(4) == 0 {
			at += p.Busy * random.Float64()
		}
		if i == 2 {
			at += p.Split
		}
		if i > 0 && behind && times[i-1] >= p.HoldAt+p.Hold {
			behind = times[i-1]+p.Drain > at
			at = max(at, times[i-1]+p.Drain)
		}
		if i > 0 {
			at = max(at, times[i-1]+apart)
		}
		times[i] = at
	}
	return times
}

type outcome struct {
	row.Run
	findings     []row.Finding
	rate, waited float64 // the true decode, and the client's wait for the first chunk
}

// measure puts the stream into the one run of a journal of depth 512, and derives it.
func (p *paced) measure(t *testing.T, template row.Journal) outcome {
	return measureAll(t, template, p)[0]
}

// measureAll does so for a stream in each of the journal's runs.
func measureAll(t *testing.T, template row.Journal, streams ...*paced) []outcome {
	j := slices.Clone(template)
	first := slices.IndexFunc(j, func(e row.Event) bool { return e.Request != nil && e.Request.Workload == row.WorkloadLadder })
	start, plan, recount := *j[0].Start, *j[1].Plan, *recountOf(j)
	j[0].Start, j[1].Plan, j[len(j)-1].Recount = &start, &plan, &recount
	recount.Counts, recount.Chunks = slices.Clone(recount.Counts), nil
	if !streams[0].Launched {
		plan.URL, plan.FreshSalt = "http://127.0.0.1:1", true
	}
	if start.Rules = 0; !streams[0].Old {
		start.Rules, start.LeastPauseSeconds = row.RulesVersion, 0.02
	}
	var outcomes []outcome
	from := j[first].Request.Span.From
	for at := first; len(outcomes) < len(streams); at++ {
		if j[at].Request == nil {
			continue
		}
		q, index := *j[at].Request, len(recount.Counts)-len(streams)+len(outcomes)
		q.Span.From, j[at].Request = from, &q
		outcomes = append(outcomes, streams[len(outcomes)].put(&j[at], &recount, index))
		from = q.Span.To + time.Hour
	}
	r := rowtest.Derive(t, j)
	for i := range outcomes {
		outcomes[i].Run, outcomes[i].findings = r.Runs[i], r.Findings
	}
	return outcomes
}

// put makes the stream the reply to a request, which has that index in the recount.
func (p *paced) put(e *row.Event, recount *row.Recount, index int) outcome {
	p.Rate, p.TTFT, p.Tokens = cmp.Or(p.Rate, 100), cmp.Or(p.TTFT, 0.1), cmp.Or(p.Tokens, 256)
	chunks, rate, accepted := p.leave()
	times, q := p.arrive(chunks), e.Request
	q.ChunkGapsUS, q.MaxTokens, q.Report.OutputTokens = nil, p.Tokens, &p.Tokens
	sizes, before := []int{}, int64(0)
	for i, at := range times {
		q.ChunkGapsUS, sizes = append(q.ChunkGapsUS, int64(at*1e6)-before), append(sizes, chunks[i].tokens)
		before = int64(at * 1e6)
	}
	q.Span.To = q.Span.From + time.Duration(before)*time.Microsecond
	q.Report.PromptSeconds, q.Report.DecodeSeconds = new(p.TTFT-0.001), new((chunks[len(chunks)-1].at-p.TTFT)*(1-p.Short))
	if p.NoTimes {
		q.Report.PromptSeconds, q.Report.DecodeSeconds = nil, nil
	}
	if accepted > 0 && !p.Unsaid {
		q.Report.DraftsOffered, q.Report.DraftsAccepted = new((p.Tokens-accepted)*(p.Round-1)), &accepted
	}
	count := &recount.Counts[index]
	count.Output, count.FirstChunkTokens = tokenize.Recount{Tokens: p.Tokens, Fewest: p.Tokens, Bytes: 4 * p.Tokens}, sizes[0]
	if !p.Old {
		recount.Chunks = append(recount.Chunks, row.ChunkCount{Request: index, Tokens: sizes})
	}
	if since := func(s float64) time.Duration { return q.Span.From + time.Duration(s*1e9) }; p.Paused && !p.Old && p.Hold >= 0.02 {
		e.Pauses = []energy.Span{{From: since(p.HoldAt), To: since(p.HoldAt + p.Hold)}}
	}
	return outcome{rate: rate, waited: times[0]}
}

func oneRun(t *testing.T) row.Journal {
	return rowtest.Journal(t, rowtest.Options{Depths: []int{512}, Repeats: 1})
}

// broken says how an outcome breaks the contract, if it does.
func (o outcome) broken(p paced) string {
	if rate, ok := o.Decode.Get(); ok && math.Abs(rate/o.rate-1) > 0.03 {
		return fmt.Sprintf("decode is verified at %.1f for a true %.1f", rate, o.rate)
	}
	// Without engine times, only a hold that leaves a backlog can be seen.
	seen := !p.NoTimes || p.Queue+p.Flush == 0 && p.FlushChunks+p.Round == 0 && p.Sizes == nil && p.Jitter < 0.1
	if ttft, ok := o.TTFT.Get(); ok && (seen && ttft-p.TTFT > max(0.1*p.TTFT, 0.03)+0.001 || math.Abs(ttft-o.waited) > 1e-5) {
		return fmt.Sprintf("TTFT is verified at %.3f for a true %.3f", ttft, p.TTFT)
	}
	return ""
}

func TestDisturbedStreams(t *testing.T) {
	const path, ours, either, verified, lost = "the path", "benchrow itself was not running", 0, 1, 2
	template := oneRun(t)
	for name, c := range map[string]struct {
		paced
		decode, ttft int
		party        string
	}{
		"undisturbed":                    {paced{}, verified, verified, ""},
		"undisturbed and fast":           {paced{Rate: 1000}, verified, verified, ""},
		"undisturbed, no times":          {paced{NoTimes: true}, verified, verified, ""},
		"a short engine time":            {paced{Short: 0.17}, verified, verified, ""},
		"a hiccup in a short reply":      {paced{Tokens: 16, Rate: 50, HoldAt: 0.21, Hold: 0.025, NoTimes: true}, verified, verified, ""},
		"an end after 10 tokens":         {paced{Tokens: 10, Rate: 150}, verified, verified, ""},
		"12 chunks held":                 {paced{Rate: 30, Hold: 0.468}, verified, lost, path},
		"12 chunks held, launched":       {paced{Rate: 30, Hold: 0.468, Launched: true}, verified, lost, "the engine"},
		"16 chunks held, no times":       {paced{Hold: 0.251, NoTimes: true}, verified, lost, path},
		"a second of a long output held": {paced{Rate: 50, Tokens: 1024, Hold: 1.104}, verified, lost, path},
		"a second held":                  {paced{Hold: 1.1}, lost, lost, path},
		"a second held, no times":        {paced{Hold: 1.1, NoTimes: true}, either, lost, path},
		"paused at the start":            {paced{Rate: 30, HoldAt: 0.05, Hold: 0.45, Paused: true}, verified, lost, ours},
		"paused for a second":            {paced{Hold: 1.1, Paused: true}, lost, lost, ours},
		"paused between two slow tokens": {paced{Rate: 2, Tokens: 32, HoldAt: 0.09, Hold: 0.06, Paused: true, NoTimes: true}, verified, lost, ours},
		"flushed every 200 ms":           {paced{Flush: 0.2}, verified, lost, path},
		"flushed every 14 chunks":        {paced{FlushChunks: 14}, verified, lost, path},
		"flushed late at the end":        {paced{Flush: 0.22, LateClose: true}, either, lost, path},
		"behind another client":          {paced{Queue: 2}, verified, lost, path},
		"behind another, launched":       {paced{Queue: 2, Launched: true}, verified, lost, "the engine"},
		"drained at 2 ms":                {paced{Hold: 0.26, Drain: 0.002}, either, lost, path},
		"drained, a short engine time":   {paced{Hold: 0.6, Drain: 0.001, Short: 0.17}, either, lost, path},
		"drained, 12 tokens":             {paced{Rate: 150, Tokens: 12, Hold: 0.135, Drain: 0.001}, either, lost, path},
		"drained, no times":              {paced{Hold: 1.1, Drain: 0.001, NoTimes: true}, either, lost, path},
		"nearly all drained, no times":   {paced{Hold: 2.6, Drain: 200e-6, NoTimes: true}, lost, lost, path},
		"a fast engine's first lump":     {paced{Rate: 3500, Tokens: 64, TTFT: 0.005, Hold: 0.012, Drain: 55e-6, Launched: true}, either, either, ""},
		"paused across the end":          {paced{HoldAt: 2, Hold: 3, Paused: true}, either, verified, ours},
		"paused for most of the stream":  {paced{Rate: 2000, Tokens: 600, HoldAt: 0.15, Hold: 1.5, Paused: true, Launched: true}, either, verified, ours},
		"stalled across the end":         {paced{HoldAt: 2.5, Hold: 0.8}, verified, verified, ""},
		"the last token stalled":         {paced{HoldAt: 2.645, Hold: 0.8}, lost, verified, path},
		"a tool call in one chunk":       {paced{Rate: 50, Tokens: 64, Sizes: append(slices.Repeat([]int{1}, 12), 52)}, verified, verified, ""},
		"the same, in an old journal":    {paced{Rate: 50, Tokens: 64, Sizes: append(slices.Repeat([]int{1}, 12), 52), Old: true}, verified, verified, ""},
		"stalled in mid-stream":          {paced{HoldAt: 1.1, Hold: 0.5}, verified, verified, ""},
		"paused in mid-stream":           {paced{HoldAt: 1.1, Hold: 1, Paused: true}, verified, verified, ""},
		"the engine stands still":        {paced{StopAt: 100, Stop: 0.5}, verified, verified, ""},
		"it stands still, no times":      {paced{StopAt: 100, Stop: 0.5, NoTimes: true}, verified, verified, ""},
		"it stands still at the end":     {paced{StopAt: 255, Stop: 0.5}, verified, verified, ""},
		"stopped by a full socket":       {paced{StopAt: 100, Stop: 2, HoldAt: 1.095, Hold: 2, Paused: true}, lost, verified, ours},
		"rounds of 4":                    {paced{Round: 4}, verified, verified, ""},
		"rounds of 48":                   {paced{Round: 48, Rate: 354}, verified, verified, ""},
		"rounds of 48, unreported":       {paced{Round: 48, Rate: 354, Unsaid: true}, verified, verified, ""},
		"a hiccup in the first round":    {paced{Round: 48, Rate: 354, Unsaid: true, Split: 0.002}, verified, verified, ""},
		"flushed, with jitter":           {paced{Flush: 0.2, Jitter: 0.08}, verified, lost, path},
		"flushed, and slower":            {paced{Flush: 0.2, Rate: 32}, verified, lost, path},
		"it stands still, with jitter":   {paced{StopAt: 100, Stop: 0.5, NoTimes: true, Jitter: 0.15, Seed: 1}, verified, verified, ""},
		"flushed about once a token":     {paced{Rate: 55, TTFT: 0.1735, Tokens: 12, Flush: 0.0106, Short: 0.114}, lost, verified, path},
		"flushed about once a round":     {paced{Rate: 58.8, TTFT: 2.28, Tokens: 294, Round: 13, Whole: true, Flush: 0.2095, LateClose: true}, either, verified, path},
		"a lump that hides a short time": {paced{Rate: 480, TTFT: 0.14, Tokens: 135, Hold: 0.159, Short: 0.08, Launched: true}, either, verified, "the engine"},
		"all but the last token held":    {paced{Rate: 40, TTFT: 1.04, Tokens: 10, Hold: 1.24, Drain: 0.0003, NoTimes: true, Launched: true}, lost, lost, "the engine"},
		"rounds of up to 16":             {paced{Round: 16, Random: true, Rate: 200}, verified, verified, ""},
		"rounds of up to 8, whole":       {paced{Round: 8, Random: true, Whole: true, NoTimes: true, Unsaid: true}, verified, verified, ""},
	} {
		t.Run(name, func(t *testing.T) {
			o := c.measure(t, template)
			if why := o.broken(c.paced); why != "" {
				t.Error(why)
			}
			for _, f := range []struct {
				row.Figure
				want int
			}{{o.Decode, c.decode}, {o.TTFT, c.ttft}, {o.Prefill, c.ttft}} {
				if f.want != either && (f.Status == row.Verified) != (f.want == verified) {
					t.Errorf("a figure is %v; findings %v", f.Figure, o.findings)
				}
			}
			if rate, ok := o.Decode.Get(); ok && c.decode == verified && math.Abs(rate/o.rate-1) > 0.005 {
				t.Errorf("decode is %.2f for a true %.2f", rate, o.rate)
			}
			named := false
			for _, f := range o.findings {
				named = named || f.Code == row.CodeStreamDisturbed && strings.Contains(f.Message, ": "+c.party)
				if strings.Contains(f.Message, "the engine claims") {
					t.Errorf("an honest engine is blamed: %s", f.Message)
				}
			}
			if whole := o.Decode.Status == row.Verified && o.TTFT.Status == row.Verified; !whole && !named {
				t.Errorf("no finding names %s: %v", c.party, o.findings)
			}
		})
	}
}

// drawPaced makes up an engine, and if disturbed, a fault on the way from it.
func drawPaced(seed uint64, disturbed bool) paced {
	random := rand.New(rand.NewPCG(seed, 1))
	between := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
	one := func(in int) bool { return random.IntN(in) == 0 }
	p := paced{Seed: seed, Rate: between(10, 400), TTFT: between(0.03, 3), Tokens: int(between(64, 1024)), NoTimes: one(2), Launched: one(2), Old: one(4)}
	if one(2) {
		p.Jitter = between(0.005, 0.1)
	}
	if !p.NoTimes && one(3) {
		p.Short = between(0.02, 0.17)
	}
	switch random.IntN(5) {
	case 0:
		p.Round, p.Random, p.Whole = 2+random.IntN(min(15, p.Tokens/16)), one(2), one(2)
		p.Unsaid = (p.Whole || !p.NoTimes) && one(3) && p.Tokens >= 32*p.Round
	case 1:
		for range 12 {
			p.Sizes = append(p.Sizes, int(between(1, 9)))
		}
		p.Sizes[0] = 1
	}
	length := float64(p.Tokens) / p.Rate
	if !disturbed {
		p.Tokens = max(p.Tokens, 256)
		return p
	}
	if one(4) {
		p.Tokens = int(between(10, 64))
		p.Round, p.Random, length = 0, false, float64(p.Tokens)/p.Rate
	}
	if p.Old && p.Sizes != nil {
		// Where the sizes of chunks are unknown, so is a delay of less than a large one.
		p.Tokens, p.Launched = p.Tokens+400, false
		length = float64(p.Tokens) / p.Rate
	}
	p.Paused = one(3)
	if !p.Paused && one(2) {
		p.Drain = between(0.01, 0.8) / p.Rate
	}
	fault := random.IntN(6)
	p.Launched = p.Launched && fault < 4 // nothing that flushes lies between benchrow and an engine of its own
	switch fault {
	case 0, 1:
		// Without engine times, a backlog that drains steadily to the end looks like a faster engine.
		p.Hold = p.TTFT + between(0.005, 0.85)*length*(1-p.Drain*p.Rate)
	case 2:
		p.HoldAt, p.Hold = p.TTFT+random.Float64()*length, between(0.01, 2)*length
	case 3:
		p.HoldAt, p.Hold = p.TTFT+length*(1-between(0.002, 0.3)), between(0.01, 2)*length
	case 4:
		// Without them, rounds that are flushed look like larger rounds.
		// In a short reply, a flush with about every token looks like the engine's own pace.
		if p.Flush, p.LateClose = between(0.01, 0.5), one(2); p.NoTimes {
			p.Round, p.Random, p.Tokens = 0, false, max(p.Tokens, 40)
		}
	case 5:
		if p.FlushChunks = 2 + random.IntN(30); p.NoTimes {
			p.Round, p.Random = 0, false
		}
	}
	return p
}

func TestAVerifiedFigureIsTrue(t *testing.T) {
	template, failures, decodes := oneRun(t), 0, 0
	for seed := range uint64(*streamSeeds) {
		p := drawPaced(seed, true)
		o := p.measure(t, template)
		if o.Decode.Status == row.Verified {
			decodes++
		}
		if why := o.broken(p); why != "" {
			if failures++; failures <= 25 {
				t.Errorf("%s: %+v", why, p)
			}
		}
	}
	if failures > 0 || decodes < *streamSeeds/3 {
		t.Errorf("of %d streams, %d break the contract, and %d have a verified decode", *streamSeeds, failures, decodes)
	}
}

func TestAnUndisturbedStreamIsVerified(t *testing.T) {
	template, lost := oneRun(t), []string{}
	for seed := range uint64(*streamSeeds / 3) {
		p := drawPaced(seed, false)
		o := p.measure(t, template)
		if why := o.broken(p); why != "" {
			t.Errorf("%s: %+v", why, p)
		}
		if o.Decode.Status != row.Verified || o.TTFT.Status != row.Verified {
			lost = append(lost, fmt.Sprintf("%v, %v: %+v", o.Decode, o.TTFT, p))
		}
	}
	if len(lost) > *streamSeeds/3/200 {
		t.Errorf("%d of %d honest streams lose a figure, such as\n%s", len(lost), *streamSeeds/3, strings.Join(lost[:min(len(lost), 15)], "\n"))
	}
}

// On a busy machine every stream is uneven, and the row's streams together show whether the engine's clock is right.
func TestABusyMachineLeavesFiguresTrue(t *testing.T) {
	const repeats = 5
	template, runs, lost := rowtest.Journal(t, rowtest.Options{Depths: []int{512}, Repeats: repeats}), 0, 0
	for seed := range uint64(*streamSeeds / 20) {
		var streams []*paced
		engine := paced{Launched: true, Rate: 100 + float64(seed%20)*10, Round: int(seed % 5), Jitter: 0.1, Busy: 0.02, Short: []float64{0, 0.04, 0.1}[seed%3]}
		for i := range uint64(repeats) {
			engine.Seed = seed*repeats + i
			streams = append(streams, new(engine))
		}
		for i, o := range measureAll(t, template, streams...) {
			if why := o.broken(*streams[i]); why != "" {
				t.Errorf("%s: %+v", why, streams[i])
			}
			if engine.Short == 0 {
				if runs++; o.Decode.Status != row.Verified {
					lost++
				}
			}
		}
	}
	if lost > runs/100 {
		t.Errorf("%d of %d runs of an engine with a right clock lose their decode", lost, runs)
	}
}

// A few milliseconds on the way are much in a short reply, and could be a timer's.
func TestShortRepliesOverAPath(t *testing.T) {
	const repeats = 5
	template := rowtest.Journal(t, rowtest.Options{Depths: []int{512}, Repeats: repeats})
	for seed := range uint64(*streamSeeds / 20) {
		var streams []*paced
		engine := paced{Rate: 50 + float64(seed%11)*10, Tokens: []int{10, 12, 20}[seed%3], Queue: 0.003}
		if seed%2 == 1 {
			engine.Flush, engine.Short = (0.4+float64(seed%7)/10)/engine.Rate, float64(seed%13)/100
		}
		for i := range uint64(repeats) {
			engine.TTFT = 0.1 + rand.New(rand.NewPCG(seed, i)).Float64()/10
			streams = append(streams, new(engine))
		}
		for i, o := range measureAll(t, template, streams...) {
			if why := o.broken(*streams[i]); why != "" {
				t.Errorf("%s: %+v", why, streams[i])
			} else if engine.Flush == 0 && o.Decode.Status != row.Verified {
				t.Errorf("an honest decode is %v: %+v", o.Decode, streams[i])
			}
		}
	}
}

func TestAReplyThatEndsAtOnceHasATTFTAndNoRate(t *testing.T) {
	for workload, want := range map[row.Workload]row.Verdict{row.WorkloadPrompts: row.VerdictValid, row.WorkloadLadder: row.VerdictIncomplete} {
		j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1, OutputTokens: 7})
		q := rowtest.Requests(j, row.WorkloadLadder)[0]
		q.Workload, q.MaxTokens, q.Report.Finish = workload, 256, row.FinishStop
		r := rowtest.Derive(t, j)
		wantBar(t, "decode", r.Runs[0].Decode, row.Unavailable, row.CodeTooFewTokens)
		if r.Verdict != want || r.Runs[0].TTFT.Status != row.Verified || strings.Contains(fmt.Sprint(r.Findings), "--max-tokens") {
			t.Errorf("%s: verdict %s, TTFT %v, findings %v", workload, r.Verdict, r.Runs[0].TTFT, r.Findings)
		}
	}
}

func TestTheWaitInAQueueIsNoPrefill(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1, Streams: 4})
	for i, q := range rowtest.Requests(j, row.WorkloadConcurrency) {
		wait := time.Duration(i) * (q.Span.To - q.Span.From)
		q.ChunkGapsUS[0] += wait.Microseconds()
		q.Span.To += wait
	}
	r := rowtest.Derive(t, j)
	wantValue(t, "the first stream's prefill", r.ProbeRuns[0].Prefill, rowtest.PrefillRate, 0.001)
	for _, run := range r.ProbeRuns[1:] {
		wantBar(t, "a queued stream's prefill", run.Prefill, row.Withheld, row.CodeRequestsQueued)
	}
	if r.Verdict != row.VerdictValid {
		t.Errorf("verdict %s, findings %v", r.Verdict, r.Findings)
	}
}

func TestAPauseIsNoPartOfAnItemsTime(t *testing.T) {
	j := rowtest.Journal(t, rowtest.Options{Depths: []int{64}, Repeats: 1, Answers: "AAB"})
	last := rowtest.Requests(j, row.WorkloadTask)[2]
	last.Span.To += 2 * time.Second
	j[len(j)-1].Pauses = []energy.Span{{From: last.Span.To - 2*time.Second, To: last.Span.To}}
	if task := rowtest.Derive(t, j).Tasks[0]; task.Time.N != 2 || task.Accuracy.Status != row.Verified {
		t.Errorf("time %+v, accuracy %v", task.Time, task.Accuracy)
	}
}
