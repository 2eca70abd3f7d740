package sweep

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/benchrow/benchrow/row/modelfile"
)

// A weight is what can be told of a model before an engine has it. Zero means unknown.
type weight struct {
	bits         int // of each weight, by the name of its format
	bytes        int64
	perToken     int64
	architecture string
	vocabulary   int
}

var formatName = regexp.MustCompile(`(?i)(?:^|[^a-z0-9])(?:[it]?q|b?f|(?:mx|nv)?fp|int|w)([0-9]{1,2})(?:[^0-9bm]|$)|([0-9])-?bit`)

// bitsOf reads a name such as q4_K_M, bf16 or 8bit.
func bitsOf(name string) int {
	all := formatName.FindAllStringSubmatch(name, -1)
	if all == nil {
		return 0
	}
	last := all[len(all)-1]
	bits, _ := strconv.Atoi(last[1] + last[2]) // digits
	return bits
}

// weigh reads a model's header, or else its name.
func (l *loader) weigh(model string) weight {
	w, known := l.weights[model]
	if known {
		return w
	}
	w.bits = bitsOf(filepath.Base(model))
	open := modelfile.OpenHub
	if info, err := os.Stat(model); err == nil && info.Mode().IsRegular() {
		open = modelfile.Open
	}
	if m, err := open(model); err == nil {
		w = weight{bits: cmp.Or(bitsOf(m.Quantization), w.bits), bytes: m.WeightsBytes, perToken: cmp.Or(m.BytesPerToken, m.WeightsBytes)}
		if m.Dir == "" { // a folder has other names for the same
			w.architecture, w.vocabulary = m.Architecture, m.VocabularyTokens
		}
	}
	l.weights[model] = w
	return w
}

// byExactness orders cells by their weights' bits and size, by their cache's bits, and then by how well the engine can be led.
func (l *loader) byExactness(a, b *cell) int {
	const usualCacheBits, usualTagBits = 16, 4
	x, y := l.weigh(a.model), l.weigh(b.model)
	leads := func(c *cell) int {
		if c.records {
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(cmp.Or(x.bits, usualTagBits), cmp.Or(y.bits, usualTagBits)), cmp.Compare(x.bytes, y.bytes),
		cmp.Compare(cmp.Or(bitsOf(a.kvType), usualCacheBits), cmp.Or(bitsOf(b.kvType), usualCacheBits)), cmp.Compare(leads(a), leads(b)))
}
