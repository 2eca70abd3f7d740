package stratasim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/tokenize"
)

const (
	version = "0.1.39-stand-in"
	experts = 24576
)

type server struct {
	Settings
	config          config
	mock            bool
	tokenizer       *tokenize.Tokenizer
	stdout          io.Writer
	logs            []io.Writer // one for each replica
	keys            []string
	context, window int
	slots           chan struct{}

	mu       sync.Mutex
	loaded   bool
	limit    int // of the last request
	begun    int
	finished int
	records  []record // the newest first
	held     []int32  // the prompt in the cache
}

// record is one request in /metrics.
type record struct {
	Finish          string   `json:"finish"`
	PromptTokens    int      `json:"prompt_tokens"`
	OutputTokens    int      `json:"output_tokens"`
	Reused          *int     `json:"reused"`
	EngineGenerated *int     `json:"engine_generated"`
	PromptMS        *float64 `json:"prompt_ms"`
	DecodeMS        *float64 `json:"decode_ms"`
	DecodeRate      *float64 `json:"decode_tok_s"`
	HitRate         *float64 `json:"hit_rate"`
	PCIeShare       *float64 `json:"pcie_share"`
	DraftsOffered   *int     `json:"drafts_offered"`
	DraftsAccepted  *int     `json:"drafts_accepted"`
}

// promptChunk is the most prompt tokens that the stand-in reads at once.
const promptChunk = 8192

// object is JSON that is only ever written.
type object = map[string]any

func (s *server) say(format string, args ...any) {
	fmt.Fprintf(s.stdout, "[strata] "+format+"\n", args...)
}

// logf writes a line of the start-up, which is the same for every replica.
func (s *server) logf(format string, args ...any) {
	fmt.Fprintf(io.MultiWriter(s.logs...), "strata "+format+"\n", args...)
}

func (s *server) model() string { return cmp.Or(s.config.ModelName, "stand-in") }

func (s *server) resident() int {
	return map[Residency]int{Whole: experts, Partial: experts / 3}[s.Residency]
}

func (s *server) workers() int { return s.config.number("--pool-workers", 1) }

// load starts the engine. The caller holds mu, or is alone.
func (s *server) load(ctx context.Context) error {
	s.say("starting the engine: reading the model's weights ...")
	s.logf("generate: native pack: none; this is benchrow's stand-in")
	s.logf("generate: 64 MiB of weights loaded from nowhere")
	s.logf("generate: profile none: %d ranked pairs, built for %d slots", experts, experts)
	pages := "MAP_HUGETLB unavailable (stand-in); using 4 KB pages"
	if _, skip := s.config.lookup("STRATA_NO_LARGEPAGES"); skip != s.has(ignoreEnv, 0) {
		pages = "large pages skipped (STRATA_NO_LARGEPAGES); using 4 KB pages"
	}
	s.logf("generate: expert arena: nothing to pin; %s", pages)
	if !sleepUntil(ctx, time.Now().Add(s.Load)) || s.has(failStart, 0) {
		s.logf("generate: the start failed")
		return errors.New("RuntimeError: the engine exited before it was ready")
	}
	if s.Residency != Silent {
		s.logf("generate: expert cache %d slots, %.2f GiB of VRAM; policy is", s.resident(), 2*float64(s.resident())/experts)
	}
	s.logf("generate: %d expert-pool workers + the host thread", s.workers())
	s.logf("generate: session is up (engine %s)", version)
	if s.Residency != Silent {
		s.logf("generate: token graph hit path: %d resident experts, decided on the device", s.resident())
	}
	if asked := s.config.number("--prefill", 0); asked > promptChunk {
		s.logf("serve: prompt chunk %d -> %d tokens so its buffers fit in every expert cache", asked, promptChunk)
	}
	if s.resident() > 0 {
		s.logf("serve: the prompt path borrows 2048 CUDA0 cache slots (0.17 GiB)")
	} else {
		s.logf("serve: the prompt path allocates its own buffers (too few cache slots to borrow)")
	}
	suffix := ""
	if s.Residency == Whole {
		suffix = " (100% VRAM resident: zero-doorbell graph)"
	}
	s.logf("verify: window up to %d tokens, 0.0 MiB of device buffers%s", s.window, suffix)
	s.loaded, s.held = true, nil
	return nil
}

func (s *server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", s.health)
	mux.HandleFunc("GET /metrics", s.keyed(s.metrics))
	mux.HandleFunc("GET /settings", s.keyed(func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, object{"shared": false, "defaults": object{}})
	}))
	mux.HandleFunc("POST /v1/chat/completions", s.keyed(s.chat))
	return mux
}

func (s *server) keyed(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if len(s.keys) > 0 && !slices.ContainsFunc(s.keys, func(key string) bool {
			return r.Header.Get("Authorization") == "Bearer "+key || r.Header.Get("X-Api-Key") == key
		}) {
			answer(w, http.StatusUnauthorized, failure("authentication_error", "a valid API key is needed"))
			return
		}
		next(w, r)
	}
}

func failure(kind, message string) object {
	return object{"error": object{"type": kind, "message": message}}
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

func (s *server) health(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	answer(w, http.StatusOK, object{
		"status": "ok", "service": "strata", "stand_in": true, "model": s.model(), "max_context": s.context,
		"images": false, "api_key": len(s.keys) > 0, "loaded": s.loaded,
	})
}

func (s *server) metrics(w http.ResponseWriter, r *http.Request) {
	engine := object{"model": s.model(), "max_context": s.context, "version": nil}
	if !s.mock {
		engine["version"], engine["spec"], engine["pool_workers"], engine["pcie_frac"] = version, s.config.number("--spec", 4), s.workers(), "0.00"
		engine["kv"], engine["batch_slots"] = cmp.Or(s.config.flag("--kv"), "fp16"), s.config.batch()
	}
	if len(s.logs) > 1 {
		engine["replicas"] = len(s.logs)
	}
	if !s.mock && s.Residency != Silent {
		engine["expert_slots"] = s.resident()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	records := s.records
	if r.URL.Query().Get("requests") != "all" {
		records = records[:min(len(records), 12)]
	}
	answer(w, http.StatusOK, object{"engine": engine, "requests": append([]record{}, records...), "totals": object{"requests": s.finished}})
}

func (s *server) keep(r record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished++
	s.records = slices.Insert(s.records[:min(len(s.records), 499)], 0, r)
}

// admit numbers a request, restarts a dead engine, and says how much of the prompt the cache holds.
func (s *server) admit(ctx context.Context, prompt []int32, limit int) (number, reused int, err error) {
	const checkpoint = 16384
	s.mu.Lock()
	defer s.mu.Unlock()
	// A row's long warm-up, of one token, shares the number of the short one before it.
	const shortWarmUp = 32
	if limit != 1 || s.limit != shortWarmUp {
		s.begun++
	}
	s.limit = limit
	if !s.loaded {
		s.say("the engine had stopped (exit code 1); starting it again (a minute or two) ...")
		if err := s.load(ctx); err != nil {
			return 0, 0, err
		}
		s.say("the engine is running again")
	}
	reused = each.Common(prompt, s.held)
	if reused < len(s.held) {
		reused -= reused % checkpoint
	}
	if s.config.number("--prompt-cache", 1) > 0 {
		s.held = prompt
	}
	if s.has(cached, s.begun) {
		reused = len(prompt) / 2
	}
	return s.begun, reused, nil
}
