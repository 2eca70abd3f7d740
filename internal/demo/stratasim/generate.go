package stratasim

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"syscall"
	"time"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
)

// generation is one request on its way through the engine.
type generation struct {
	*server
	out                   *reply
	ids                   []int32
	prompt, limit, budget int
	think                 bool
	begun                 time.Time

	number, reused               int
	generated, offered, accepted int
	promptTime, decodeTime       time.Duration
}

func (g *generation) run(ctx context.Context) {
	g.out.open()
	select {
	case g.slots <- struct{}{}:
	default:
		select {
		case g.slots <- struct{}{}:
			g.begun = time.Now()
		case <-ctx.Done():
			return
		}
	}
	defer func() { <-g.slots }()
	var err error
	if g.number, g.reused, err = g.admit(ctx, g.ids, g.limit); err != nil {
		g.out.end(http.StatusServiceUnavailable, failure("server_error", err.Error()))
		return
	}
	finish := "cancel"
	if g.prefill(ctx) {
		finish = g.decode(ctx)
	}
	g.report(finish)
}

func (g *generation) prefill(ctx context.Context) bool {
	fresh := g.prompt - g.reused
	for read := 0; read < fresh; {
		read = min(read+promptChunk, fresh)
		if !sleepUntil(ctx, g.begun.Add(milliseconds(1000*float64(read)/g.PrefillRate))) {
			return false
		}
		g.out.keepAlive()
	}
	return true
}

// decode sends a burst of tokens for each round, and returns how the reply
// ended. Each burst has a deadline counted from the first, so delays do not add up.
func (g *generation) decode(ctx context.Context) (finish string) {
	seed := fnv.New64a()
	fmt.Fprint(seed, g.ids[:min(len(g.ids), 256)], len(g.ids))
	random := rand.New(rand.NewPCG(seed.Sum64(), 0))
	words := tinymodel.Words()
	length, finish := g.limit, "length"
	if g.StopAfter > 0 && g.StopAfter <= g.limit {
		length, finish = g.StopAfter, "stop"
	}
	g.out.held = g.has(buffer, g.number)
	pace := func(tokens int) time.Duration { return milliseconds(1000 * float64(tokens) / g.DecodeRate) }

	var origin time.Time // of the decode time, which includes the first round
	for g.generated < length {
		// The first round has nothing to draft from.
		offered, accepted := min(g.window-1, 3, g.generated), 0
		for accepted < offered && random.Float64() < 0.75 {
			accepted++
		}
		g.offered, g.accepted = g.offered+offered, g.accepted+accepted
		end := min(g.generated+1+accepted, length)
		for i := g.generated; i < end; i++ {
			isEnd := finish == "stop" && i == length-1
			if d := g.token(i, words, random); !isEnd && (i%2 == 0 || !g.has(overcount, g.number)) {
				g.out.token(d)
			}
		}
		if origin.IsZero() {
			if !sleepUntil(ctx, time.Now().Add(pace(1))) {
				return "cancel"
			}
			g.out.flush()
			origin = time.Now().Add(-pace(1))
			g.promptTime = origin.Sub(g.begun)
		} else {
			if !sleepUntil(ctx, origin.Add(pace(end))) {
				return "cancel"
			}
			g.out.flush()
		}
		g.generated, g.decodeTime = end, time.Since(origin)
		if broken := g.breakOff(ctx, length); broken != "" {
			return broken
		}
	}
	return finish
}

// token gives the ith token: words of reasoning and the tag that ends them, if
// the model thinks, then a letter and more words.
func (g *generation) token(i int, words []string, random *rand.Rand) delta {
	thoughts := min(cmp.Or(g.budget, 24), 24)
	word := " " + words[random.IntN(len(words))]
	if g.mock {
		word = word[1:2]
	}
	switch {
	case g.think && i < thoughts:
		return delta{Reasoning: word}
	case g.think && i == thoughts:
		return delta{}
	case i == 0 || (g.think && i == thoughts+1):
		return delta{Content: string(rune('A' + random.IntN(4)))}
	}
	return delta{Content: word}
}

// breakOff acts out the faults that strike half-way through a reply.
func (g *generation) breakOff(ctx context.Context, length int) (finish string) {
	switch {
	case g.generated < length/2:
	case g.has(exit, g.number):
		syscall.Exit(1)
	case g.has(hang, g.number):
		<-ctx.Done()
		return "cancel"
	case g.has(cut, g.number):
		return "disconnect"
	case g.has(die, g.number):
		g.mu.Lock()
		defer g.mu.Unlock()
		g.loaded = false
		g.say("the engine stopped unexpectedly (exit code 1). The next request starts the engine again.")
		return "error"
	}
	return ""
}

// report writes a request's record, the end of its reply and its lines in both logs, in Strata's order.
func (g *generation) report(finish string) {
	promptMS, decodeMS := max(g.promptTime.Seconds()*1000, 0.001), max(g.decodeTime.Seconds()*1000, 0.001)
	fresh := g.prompt - g.reused
	prefillRate, decodeRate := 1000*float64(fresh)/promptMS, 1000*float64(g.generated)/decodeMS
	lookups, hits := 0, 0
	if g.Residency == Partial || g.has(miss, g.number) {
		lookups = 480 * (g.generated + 1)
		hits = lookups * 4 / 5
	}
	r := record{Finish: finish, PromptTokens: g.prompt, OutputTokens: g.generated}
	var timings object
	measured := !g.mock && finish != "error"
	if measured {
		r.Reused, r.EngineGenerated, r.DraftsOffered, r.DraftsAccepted = &g.reused, &g.generated, &g.offered, &g.accepted
		r.PromptMS, r.DecodeMS, r.DecodeRate = &promptMS, &decodeMS, &decodeRate
		if lookups > 0 {
			r.HitRate, r.PCIeShare = new(float64(hits)/float64(lookups)), new(0.0)
		}
		timings = object{
			"cache_n": g.reused, "prompt_n": fresh, "prompt_ms": promptMS, "prompt_per_second": prefillRate,
			"predicted_n": g.generated, "predicted_ms": decodeMS, "predicted_per_second": decodeRate,
			"draft_n": g.offered, "draft_n_accepted": g.accepted,
		}
	}
	g.keep(r)
	g.say("done: %d tokens in %.0f s (%.1f tok/s) (%s, cancel=%s)", g.generated, time.Since(g.begun).Seconds(), decodeRate, finish,
		map[bool]string{true: "True", false: "False"}[finish == "cancel"])

	switch finish {
	case "error":
		g.out.end(http.StatusServiceUnavailable, failure("server_error", "the engine stopped unexpectedly (exit code 1)"))
	case "stop", "length":
		g.out.finish(finish, object{
			"prompt_tokens": g.prompt, "completion_tokens": g.generated, "total_tokens": g.prompt + g.generated,
			"prompt_tokens_details": object{"cached_tokens": g.reused},
		}, timings)
	}
	if !measured {
		return
	}
	lines := fmt.Sprintf("serve: prompt %d tokens = %d reused + %d read in %.0f ms (%.1f tok/s), %d generated in %.0f ms (%.1f tok/s), drafts accepted %d of %d, 1 checkpoints",
		g.prompt, g.reused, fresh, promptMS, prefillRate, g.generated, decodeMS, decodeRate, g.accepted, g.offered)
	if finish != "stop" && finish != "length" {
		lines += " (cancelled)"
	}
	if lookups > 0 {
		lines += fmt.Sprintf("\nstrata serve: decode expert cache hit rate: %.1f%% (%d hits / %d lookups)", 100**r.HitRate, hits, lookups)
	}
	log := func() { fmt.Fprintf(g.logs[g.number%len(g.logs)], "strata %s\n", lines) }
	if g.SummaryLag == 0 {
		log()
	} else {
		time.AfterFunc(g.SummaryLag, log)
	}
}
