package ollama

import (
	"bytes"
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/llamalog"
	"github.com/benchrow/benchrow/row"
)

// maxLogLine is the longest line that is looked at; the settings take about 2 KiB.
const maxLogLine = 64 << 10

// serverLog is what a server's log says of its settings and of the model's latest load.
type serverLog struct {
	config map[string]string // nil if there is no such line
	runner *Runner
}

var (
	configEntry = regexp.MustCompile(`[\[ ]([A-Z][A-Z0-9_]+):([^ \]]*)`)
	loadField   = regexp.MustCompile(`\b(Parallel|BatchSize|FlashAttention|KvCacheType|NumThreads):(\w*)`)
	cacheSlot   = regexp.MustCompile(`"loading cache slot".* prompt=(\d{1,9}) used=(\d{1,9})`)
)

// number reads digits that a pattern has matched, or gives 0.
func number[T string | []byte](digits T) int {
	n, _ := strconv.Atoi(string(digits))
	return n
}

func readLog(text []byte) serverLog {
	var log serverLog
	var r Runner
	cacheSeen := false // a later cache is a draft model's, with a type of its own
	for raw := range bytes.Lines(text) {
		if len(raw) > maxLogLine {
			continue
		}
		switch line, said := string(raw), llamalog.Parse(raw); {
		case strings.Contains(line, `msg="server config"`):
			log.config = map[string]string{}
			for _, m := range configEntry.FindAllStringSubmatch(line, -1) {
				log.config[m[1]] = m[2]
			}
		case strings.Contains(line, `msg="starting `) && strings.Contains(line, "--model "):
			r, cacheSeen = Runner{}, false
		case strings.Contains(line, "msg=load request=") && strings.Contains(line, "Operation:commit"):
			r.readLoadRequest(line)
		case said.Layers != nil:
			r.OffloadedLayers, r.Layers = said.OffloadedLayers, *said.Layers
		case said.FlashAttention != nil:
			r.FlashAttention = said.FlashAttention
		case said.KeyType != "" && !cacheSeen:
			r.KVCacheType, cacheSeen = said.KeyType, true
		}
	}
	if r != (Runner{}) {
		log.runner = &r
	}
	return log
}

func (r *Runner) readLoadRequest(line string) {
	for _, m := range loadField.FindAllStringSubmatch(line, -1) {
		switch value := m[2]; m[1] {
		case "Parallel":
			r.Slots = number(value)
		case "BatchSize":
			r.BatchTokens = number(value)
		case "NumThreads":
			r.Threads = number(value)
		case "KvCacheType":
			r.KVCacheType = cmp.Or(value, "f16")
		case "FlashAttention":
			if value != "Auto" {
				r.FlashAttention = new(value == "Enabled" || value == "true")
			}
		}
	}
}

// cacheUse finds a request in the log written since it was sent. Requests that
// ran together may look alike; the largest hit among them is then taken.
func cacheUse(text []byte, promptTokens int, promptSeconds *float64) (cached *int, truncated bool) {
	found := func(n int) {
		if cached == nil || n > *cached {
			cached = &n
		}
	}
	for line := range bytes.Lines(text) {
		if len(line) > maxLogLine {
			continue
		}
		truncated = truncated || bytes.Contains(line, []byte("truncating input"))
		if m := cacheSlot.FindSubmatch(line); m != nil && number(m[1]) == promptTokens {
			found(number(m[2]))
		}
		// Where the runner is llama-server, its timing line has the tokens that were computed.
		if said := llamalog.Parse(line); said.PromptMS != nil && promptSeconds != nil && math.Abs(*said.PromptMS-*promptSeconds*1000) < 0.011 {
			found(max(promptTokens-said.PromptTokens, 0))
		}
	}
	return cached, truncated
}

// readBack sets what the server was given beside what its log shows.
func (e *engine) readBack(log serverLog) []row.Setting {
	var settings []row.Setting
	check := func(name string, spell func(string) string, always bool) {
		want, set := e.env[name]
		got, shown := log.config[name]
		if !set || (!shown && !always) {
			return // a version that does not list a back end does not have it
		}
		s := row.Setting{Name: name, Want: spell(want)}
		if shown {
			s.Got = new(spell(got))
		}
		settings = append(settings, s)
	}
	same := func(s string) string { return s }
	truth := func(s string) string {
		if b, err := strconv.ParseBool(s); err == nil {
			return strconv.FormatBool(b)
		}
		return s
	}
	check("OLLAMA_FLASH_ATTENTION", truth, true)
	check("OLLAMA_KV_CACHE_TYPE", strings.ToLower, true)
	check("OLLAMA_SCHED_SPREAD", truth, true)
	check("OLLAMA_NUM_PARALLEL", same, true)
	check("OLLAMA_MAX_LOADED_MODELS", same, true)
	check("OLLAMA_NOPRUNE", truth, true)
	check("OLLAMA_VULKAN", truth, false)
	for _, name := range []string{"CUDA_VISIBLE_DEVICES", "GGML_VK_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"} {
		check(name, same, false)
	}

	// The server accepts settings that its runner then drops for the model at hand.
	r := cmp.Or(log.runner, &Runner{})
	if want := strings.ToLower(e.env["OLLAMA_KV_CACHE_TYPE"]); r.KVCacheType != "" {
		settings = append(settings, row.Setting{Name: "runner's KV cache type", Want: cmp.Or(want, "f16"), Got: &r.KVCacheType})
	}
	if want, asked := e.spec.Env["OLLAMA_FLASH_ATTENTION"]; asked && r.FlashAttention != nil {
		settings = append(settings, row.Setting{Name: "runner's flash attention", Want: truth(want), Got: new(strconv.FormatBool(*r.FlashAttention))})
	}
	if e.load.Threads > 0 && r.Threads > 0 {
		settings = append(settings, row.Setting{Name: "num_thread", Want: strconv.Itoa(e.load.Threads), Got: new(strconv.Itoa(r.Threads))})
	}
	return settings
}
