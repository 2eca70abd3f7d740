package ollama

import (
	"bytes"
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/llamalog"
	"github.com/benchrow/benchrow/internal/llamaserver"
	"github.com/benchrow/benchrow/row"
)

// maxLogLine is the longest line that is looked at; the settings take about 2 KiB.
const maxLogLine = 64 << 10

// serverLog is what a server's log says of its settings and of the model's latest load.
type serverLog struct {
	config map[string]string // nil if there is no such line
	llamalog.Log
	ran        row.Ran
	overLlama  bool // its runner is llama-server
	converting bool // the server is writing the model anew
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
	from, at := 0, 0
	for raw := range bytes.Lines(text) {
		if at += len(raw); len(raw) > maxLogLine || !bytes.Contains(raw, []byte("msg=")) {
			continue
		}
		switch line := string(raw); {
		case strings.Contains(line, `msg="server config"`):
			log.config = map[string]string{}
			for _, m := range configEntry.FindAllStringSubmatch(line, -1) {
				log.config[m[1]] = m[2]
			}
		case strings.Contains(line, `msg="starting local compat GGUF migration`):
			log.converting = true
		case strings.Contains(line, `msg="starting `) && strings.Contains(line, "--model "):
			from, log.ran = at, row.Ran{Speculation: row.SpeculationNone} // the older runners cannot speculate
			if log.overLlama = strings.Contains(line, `msg="starting llama-server"`); log.overLlama {
				log.ran = llamaserver.NewFlags(strings.Fields(strings.TrimRight(line, "\"\r\n")), nil).Ran()
			}
		case strings.Contains(line, "msg=load request=") && strings.Contains(line, "Operation:commit"):
			readLoadRequest(line, &log.ran)
		case strings.Contains(line, `msg="model weights" device=`) && cmp.Or(log.ran.Backend, row.BackendCPU) == row.BackendCPU:
			_, device, _ := strings.Cut(line, "device=")
			device, _, _ = strings.Cut(device, " ")
			log.ran.Backend = llamalog.Backend(device)
		}
	}
	log.Log = llamalog.ReadStarted(text[from:])
	log.ran = log.Ran(log.ran)
	return log
}

// readLoadRequest reads the settings of the runners that came before llama-server.
func readLoadRequest(line string, r *row.Ran) {
	for _, m := range loadField.FindAllStringSubmatch(line, -1) {
		switch value := m[2]; m[1] {
		case "Parallel":
			r.Slots = number(value)
		case "BatchSize":
			r.Batch = number(value)
		case "NumThreads":
			r.Threads = number(value)
		case "KvCacheType":
			r.KVType = row.KVType(cmp.Or(value, "f16"))
		case "FlashAttention":
			if value != "Auto" {
				r.FlashAttention = row.SwitchOf(value == "Enabled" || value == "true")
			}
		}
	}
}

// runner gives the account for a row's detail, or nil if the log has none.
func (l serverLog) runner() *Runner {
	r := Runner{
		KVCacheType: string(l.ran.KVType), Slots: l.ran.Slots, BatchTokens: cmp.Or(l.ran.MicroBatch, l.ran.Batch), Threads: l.ran.Threads,
		OffloadedLayers: l.Model.OffloadedLayers, Layers: *cmp.Or(l.Model.Layers, new(0)),
	}
	if l.ran.FlashAttention != "" {
		r.FlashAttention = new(l.ran.FlashAttention == row.On)
	}
	if r == (Runner{}) {
		return nil
	}
	return &r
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
	}
	// Where the runner is llama-server, its timing line has the tokens that were computed.
	if promptSeconds != nil {
		for _, t := range llamalog.Timings(text, *promptSeconds) {
			found(max(promptTokens-t.PromptTokens, 0))
		}
	}
	return cached, truncated
}

// draftUse gives a request's draft tokens from the log written since it was sent; nil if that does not hold them all yet.
func draftUse(text []byte, report row.Report) (offered, accepted *int) {
	if report.PromptSeconds == nil {
		return nil, nil
	}
	// Requests that ran together may share the time of their prompts.
	for _, t := range llamalog.Timings(text, *report.PromptSeconds) {
		if t.Complete && (t.DecodeMS == 0 || report.DecodeSeconds == nil || math.Abs(t.DecodeMS-*report.DecodeSeconds*1000) < 0.011) {
			return &t.Offered, &t.Accepted
		}
	}
	return nil, nil
}

// readBack sets what the server was given beside what its log shows.
func (e *engine) readBack(log serverLog) []row.Setting {
	var settings llamaserver.Settings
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
	check("OLLAMA_IGPU_ENABLE", truth, false)
	for _, name := range []string{"CUDA_VISIBLE_DEVICES", "GGML_VK_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"} {
		check(name, same, false)
	}

	// The server accepts settings that its runner then drops for the model at hand.
	if log.ran.KVType != "" && e.spec.KVType == "" {
		settings.Add("runner's KV cache type", cmp.Or(strings.ToLower(e.env["OLLAMA_KV_CACHE_TYPE"]), "f16"), string(log.ran.KVType))
	}
	if want, asked := e.spec.Env["OLLAMA_FLASH_ATTENTION"]; asked && log.ran.FlashAttention != "" {
		settings.Add("runner's flash attention", truth(want), strconv.FormatBool(log.ran.FlashAttention == row.On))
	}
	return settings
}
