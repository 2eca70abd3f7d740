// Package llamalog reads llama.cpp's log, which Ollama's holds too: where the
// model went, what ran, and what each request cost. It knows the lines of old and new builds.
package llamalog

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// line is what one line says. The rest is zero.
type line struct {
	Start, DraftStart bool // the server begins to load its model, or a draft
	Header            bool // a model's header was read, perhaps for a trial
	Loaded            bool // the server is ready; from here on the log may quote prompts

	Threads     int
	CPUFeatures []string

	Slots, Batch, MicroBatch int
	Layers, OffloadedLayers  *int
	KeyType, ValueType       string
	FlashAttention           *bool

	Buffer, Memory string // model, KV, RS or compute; and where, such as CUDA0
	Bytes          int64

	Drafter     string // a kind of speculation, as --spec-type names it
	DraftTokens int

	PromptMS          *float64
	PromptTokens      int // those that were computed
	DecodeMS          float64
	Accepted, Offered *int
	Released          bool // a request's lines have ended
}

var (
	// What stands before a message varies with the build: colours, process, time and level, then the names of functions.
	stamp   = regexp.MustCompile(`^(?:\x1b\[[\d;]*m|\[ *\d+\] |\d+\.\d\d\.\d{3}\.\d{3} ?|[DIWE] | )*`)
	speaker = regexp.MustCompile(`^(?:time=.*? msg="?|(?:(?:\w+ +)?[\w()]+: +)*)`)

	startLine   = regexp.MustCompile(`^(?:loading (draft )?model '|creating MTP (draft) context)`)
	threadsLine = regexp.MustCompile(`^n_threads = (\d{1,6})\b`)
	sizeLine    = regexp.MustCompile(`^n_(seq_max|batch|ubatch) += (\d{1,9})$`)
	layersLine  = regexp.MustCompile(`^offloaded (\d{1,6})/(\d{1,6}) layers to GPU`)
	bufferLine  = regexp.MustCompile(`^(\S+) +(model|KV|RS|compute) buffer size = +(\d{1,9}\.\d+) MiB`)
	cacheLine   = regexp.MustCompile(`^size = .* K \((\w+)\):.* V \((\w+)\):`)
	flashLine   = regexp.MustCompile(`^(?:flash_attn += |Flash Attention (?:[\w ]+, set to )?)(enabled|disabled)`)
	drafterLine = regexp.MustCompile(`^(?:adding speculative implementation '([\w-]{1,40})'|no implementations specified for speculative)`)
	windowLine  = regexp.MustCompile(`^- n_max=(\d{1,6})\b`)
	promptLine  = regexp.MustCompile(`(?:^|\| )prompt eval time = +(\d{1,12}\.?\d{0,8}) ms / +(\d{1,9}) tokens`)
	decodeLine  = regexp.MustCompile(`(?:^|\| +)eval time = +(\d{1,12}\.?\d{0,8}) ms`)
	draftsLine  = regexp.MustCompile(`(?:^|\| )draft acceptance(?: rate)? = +\S+ \( *(\d{1,9}) accepted / +(\d{1,9}) generated\)`)

	// Words of which a line must have one. To look for them costs little in a long log.
	cues = []string{"load", "size =", "system", "n_seq", "batch", "lash", "eval time", "draft", "specul", "n_max", "release"}
)

// parse reads one line.
func parse(raw []byte) line {
	if len(raw) > maxLineBytes || !slices.ContainsFunc(cues, func(word string) bool { return bytes.Contains(raw, []byte(word)) }) {
		return line{}
	}
	text := strings.TrimSpace(string(raw[len(stamp.Find(raw)):]))
	from := speaker.FindString(text)
	text = text[len(from):]
	var m []string
	is := func(pattern *regexp.Regexp) bool { m = pattern.FindStringSubmatch(text); return m != nil }
	number := func(group int) float64 {
		n, _ := strconv.ParseFloat(m[group], 64) // the patterns admit only short numbers
		return n
	}
	whole := func(group int) int { return int(number(group)) }
	switch {
	case strings.Contains(from, "system_info:") && is(threadsLine):
		return line{Threads: whole(1), CPUFeatures: cpuFeatures(text)}
	case strings.HasPrefix(text, "system CPU."):
		return line{CPUFeatures: cpuFeatures(text)}
	case is(startLine):
		return line{Start: m[1]+m[2] == "", DraftStart: m[1]+m[2] != ""}
	case is(sizeLine):
		return map[string]line{"seq_max": {Slots: whole(2)}, "batch": {Batch: whole(2)}, "ubatch": {MicroBatch: whole(2)}}[m[1]]
	case is(layersLine):
		return line{OffloadedLayers: new(whole(1)), Layers: new(whole(2))}
	case is(cacheLine):
		return line{KeyType: m[1], ValueType: m[2]}
	case is(flashLine):
		return line{FlashAttention: new(m[1] == "enabled")}
	case is(bufferLine):
		return line{Memory: m[1], Buffer: m[2], Bytes: int64(number(3) * (1 << 20))}
	case is(drafterLine) && m[1] == "":
		return line{Drafter: "none"}
	case m != nil:
		return line{Drafter: m[1]}
	case is(windowLine):
		return line{DraftTokens: whole(1)}
	case is(promptLine):
		return line{PromptMS: new(number(1)), PromptTokens: whole(2)}
	case is(decodeLine):
		return line{DecodeMS: number(1)}
	case is(draftsLine):
		return line{Accepted: new(whole(1)), Offered: new(whole(2))}
	}
	return line{
		Loaded: text == "model loaded", Header: strings.HasPrefix(text, "loaded meta data"),
		Released: strings.HasSuffix(from, " release: "),
	}
}

// feature is one of "CPU : AVX = 1 | AVX2 = 1 | CUDA : ARCHS = 860", or of "CPU.0.AVX=1" as Ollama's older runner has it.
var feature = regexp.MustCompile(`(?:(\w+)(?: : |\.\d+\.))?(\w+) ?= ?([^ |]*)`)

// cpuFeatures lists the instruction sets of the CPU's back end, without the libraries that stand among them.
func cpuFeatures(text string) []string {
	libraries := []string{"LLAMAFILE", "OPENMP", "REPACK", "AARCH64_REPACK", "ACCELERATE", "KLEIDIAI", "CPU_HBM"}
	var found []string
	backend := ""
	for _, m := range feature.FindAllStringSubmatch(text, -1) {
		if m[1] != "" {
			backend = m[1]
		}
		if backend == "CPU" && m[3] == "1" && !slices.Contains(libraries, m[2]) && !slices.Contains(found, m[2]) {
			found = append(found, m[2])
		}
	}
	return found
}
