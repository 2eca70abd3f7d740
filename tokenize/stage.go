package tokenize

import (
	"slices"
	"strings"
	"time"
)

// A stage is one step of a pre-tokenizer. It makes a function that cuts a piece
// of text, which is never empty, and gives the parts to emit.
type stage func(w *walk, emit func(string)) func(string)

// walk is what the stages share while one text is encoded.
type walk struct {
	*alphabet
	// generated marks a model's output, which gets no prefix, is not normalized and loses no whitespace.
	generated bool
	// first holds until something at the start of the text has been encoded.
	first bool
	// deadline and failure guard against a regular expression that backtracks.
	deadline time.Time
	failure  *failure
	runes    []rune
}

// chain makes each stage cut the pieces that the one before it left.
func (w *walk) chain(stages []stage, emit func(string)) func(string) {
	for _, s := range slices.Backward(stages) {
		emit = s(w, emit)
	}
	return emit
}

// isolate cuts out the matches of a pattern. What lies between two stays as one piece.
func isolate(match pattern) stage {
	return func(w *walk, emit func(string)) func(string) {
		t := w.classes
		return func(text string) {
			start := 0
			for i := 0; i < len(text); {
				n := match(t, text[i:])
				if n == 0 {
					i += symbolBytes(text[i])
					continue
				}
				if start < i {
					emit(text[start:i])
				}
				emit(text[i : i+n])
				i += n
				start = i
			}
			if start < len(text) {
				emit(text[start:])
			}
		}
	}
}

// A finder calls found with each match in a text, in order.
type finder func(w *walk, text string, found func(start, end int))

func (match pattern) finder(w *walk, text string, found func(start, end int)) {
	for i := 0; i < len(text); {
		if n := match(w.classes, text[i:]); n > 0 {
			found(i, i+n)
			i += n
		} else {
			i += symbolBytes(text[i])
		}
	}
}

// literal finds a string that is not empty.
func literal(s string) finder {
	return func(_ *walk, text string, found func(start, end int)) {
		for at := 0; ; at += len(s) {
			i := strings.Index(text[at:], s)
			if i < 0 {
				return
			}
			at += i
			found(at, at+len(s))
		}
	}
}

// behavior says what becomes of a match, in the words of tokenizer.json.
type behavior string

const (
	isolated           behavior = "Isolated"
	removed            behavior = "Removed"
	contiguous         behavior = "Contiguous"
	mergedWithPrevious behavior = "MergedWithPrevious"
	mergedWithNext     behavior = "MergedWithNext"
)

// joins reports whether two neighbours, each a match or the text between matches, stay together.
func (b behavior) joins(left, right bool) bool {
	return b == contiguous && left == right || b == mergedWithPrevious && !left && right || b == mergedWithNext && left && !right
}

// cutAt cuts at what find finds or, inverted, at what lies between.
func cutAt(find finder, b behavior, invert bool) stage {
	type part struct {
		end   int
		match bool
	}
	return func(w *walk, emit func(string)) func(string) {
		var parts []part
		var last int
		found := func(start, end int) {
			if last < start {
				parts = append(parts, part{start, invert})
			}
			parts, last = append(parts, part{end, !invert}), end
		}
		return func(text string) {
			parts, last = parts[:0], 0
			if find(w, text, found); last < len(text) {
				parts = append(parts, part{len(text), invert})
			}
			start := 0
			for i, p := range parts {
				if i+1 < len(parts) && b.joins(p.match, parts[i+1].match) {
					continue
				}
				if start < p.end && (b != removed || !p.match) {
					emit(text[start:p.end])
				}
				start = p.end
			}
		}
	}
}

// rewrite changes each piece.
func rewrite(change func(w *walk, text string) string) stage {
	return func(w *walk, emit func(string)) func(string) {
		return func(text string) {
			if text = change(w, text); text != "" {
				emit(text)
			}
		}
	}
}

// threes cuts each run of digits into groups of three, from the right. The cuts
// lie before the whole groups, or else after every group. A regular expression
// would look ahead over the run for each.
func threes(digit pattern, before bool) stage {
	return cutAt(func(w *walk, text string, found func(start, end int)) {
		for i := 0; i < len(text); {
			left := 0
			for end := i; end < len(text) && digit(w.classes, text[end:]) > 0; end += symbolBytes(text[end]) {
				left++
			}
			if left == 0 {
				i += symbolBytes(text[i])
			}
			for ; left > 0; left-- {
				if before && left%3 == 0 {
					found(i, i)
				}
				if i += symbolBytes(text[i]); !before && left%3 == 1 {
					found(i, i)
				}
			}
		}
	}, isolated, false)
}

// lastSpace finds \s+$.
func lastSpace(_ *walk, text string, found func(start, end int)) {
	if start := len(strings.TrimRightFunc(text, isSpace)); start < len(text) {
		found(start, len(text))
	}
}
