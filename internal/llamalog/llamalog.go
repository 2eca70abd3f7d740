// Package llamalog reads the lines of llama.cpp's log, which Ollama's holds too.
// Which start or model a line belongs to is for each arm to say.
package llamalog

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Line is what one line says. The rest is zero.
type Line struct {
	Start, DraftStart bool // the server begins to load its model, or a draft model
	Header            bool // a model's header was read, perhaps for a trial
	Loaded            bool // the server is ready; from here on the log may quote prompts
	Threads           int

	Layers, OffloadedLayers *int
	KeyType, ValueType      string
	FlashAttention          *bool

	Buffer, Memory string // model, KV, RS or compute; and where, such as CUDA0
	Bytes          int64

	PromptMS     *float64
	PromptTokens int // those that were computed
}

var (
	linePrefix  = regexp.MustCompile(`^(?:\x1b\[[\d;]*m|\d+\.\d\d\.\d{3}\.\d{3} ?|[DIWE] | )*`)
	startLine   = regexp.MustCompile(`^srv +\w+: loading (draft )?model '`)
	threadsLine = regexp.MustCompile(`^system_info: n_threads = (\d{1,6})\b`)
	layersLine  = regexp.MustCompile(`^(?:\w+:|time=.* msg=") ?offloaded (\d{1,6})/(\d{1,6}) layers to GPU`)
	bufferLine  = regexp.MustCompile(`^\w+: +(\S+) +(model|KV|RS|compute) buffer size = +(\d{1,9}\.\d+) MiB`)
	cacheLine   = regexp.MustCompile(`^llama_kv_cache\w*: size = .* K \((\w+)\):.* V \((\w+)\):`)
	flashLine   = regexp.MustCompile(`^\w+: (?:flash_attn += |Flash Attention was auto, set to )(enabled|disabled)`)
	promptLine  = regexp.MustCompile(`prompt eval time = +(\d{1,12}\.?\d{0,8}) ms / +(\d{1,9}) tokens`)
)

// Parse reads one line, with or without its colours, time and level.
func Parse(raw []byte) Line {
	// To look for the words costs little in a long log.
	words := []string{"load", "size =", "n_threads", "lash", "eval time"}
	if len(raw) < 16 || !slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(raw, []byte(word)) }) {
		return Line{}
	}
	line := strings.TrimSpace(string(raw[len(linePrefix.Find(raw)):]))
	var m []string
	is := func(pattern *regexp.Regexp) bool { m = pattern.FindStringSubmatch(line); return m != nil }
	number := func(group int) float64 {
		n, _ := strconv.ParseFloat(m[group], 64) // the patterns admit only short numbers
		return n
	}
	switch {
	case is(threadsLine):
		return Line{Threads: int(number(1))}
	case is(startLine):
		return Line{Start: m[1] == "", DraftStart: m[1] != ""}
	case is(layersLine):
		return Line{OffloadedLayers: new(int(number(1))), Layers: new(int(number(2)))}
	case is(cacheLine):
		return Line{KeyType: m[1], ValueType: m[2]}
	case is(flashLine):
		return Line{FlashAttention: new(m[1] == "enabled")}
	case is(bufferLine):
		return Line{Memory: m[1], Buffer: m[2], Bytes: int64(number(3) * (1 << 20))}
	case is(promptLine):
		return Line{PromptMS: new(number(1)), PromptTokens: int(number(2))}
	}
	return Line{Loaded: strings.HasSuffix(line, ": model loaded"), Header: strings.HasPrefix(line, "llama_model_loader: loaded meta data")}
}
