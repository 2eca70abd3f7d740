package tokenize

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// A rule that has no pattern of its own goes through regexp2, which backtracks.
// These bound the time for one match and for a text, and the memory, far above
// what a rule that is linear needs on a busy machine.
const (
	patience        = 10 * time.Second
	patiencePerByte = 20 * time.Microsecond
	maxStackSlots   = 1 << 24
	maxRegexBytes   = 16 << 10
)

// failure holds the first error of a tokenizer's regular expressions.
type failure struct{ atomic.Pointer[error] }

// compileRegex takes regexp2's syntax.
func compileRegex(source string, limit time.Duration) (finder, error) {
	re, err := regexp2.Compile(source, regexp2.ExplicitCapture, regexp2.OptionMaxBacktrackingStackSize(maxStackSlots))
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = limit
	return func(w *walk, text string, found func(start, end int)) {
		if w.failure.Load() != nil {
			return
		}
		w.runes = w.appendRunes(w.runes[:0], text)
		at, offset, last, late := 0, 0, -1, false
		bytes := func(runes int) int {
			for ; at < runes; at++ {
				offset += symbolBytes(text[offset])
			}
			return offset
		}
		err := re.FindRunesMatches(w.runes, 0, func(m regexp2.MatchView) bool {
			// Unlike other engines, this one finds an empty match where the last one ended.
			if start, n, _ := m.GroupRange(0); n > 0 || start != last {
				found(bytes(start), bytes(start+n))
				last = start + n
			}
			late = time.Until(w.deadline) < 0
			return !late
		})
		if err != nil || late {
			w.failure.CompareAndSwap(nil, new(fmt.Errorf(
				"the tokenizer's rule %.80q backtracks too much on this text, so its tokens cannot be counted; shorten the text's longest runs of spaces, digits or letters", source)))
		}
	}, nil
}

// matching isolates the matches of an expression of our own, which is compiled at its first use.
func matching(source string) stage {
	compiled := sync.OnceValue(func() finder {
		find, err := compileRegex(source, patience)
		if err != nil {
			panic(err) // a test uses each
		}
		return find
	})
	return func(w *walk, emit func(string)) func(string) { return cutAt(compiled(), isolated, false)(w, emit) }
}

// wordClass is the inside of \w, as Unicode defines it.
const wordClass = `\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}\u200C\u200D\u24B6-\u24E9\x{1F130}-\x{1F149}\x{1F150}-\x{1F169}\x{1F170}-\x{1F189}`

var (
	regexEscape = regexp.MustCompile(`^\\(?:[pPx]\{\w+\}|x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|[dDsSwWbAzfnrtv]|[[:punct:] ])`)
	regexGroup  = regexp.MustCompile(`^\((?:\?(?:i?:|[=!>]|<[=!]))?`)
	regexRepeat = regexp.MustCompile(`^\{\d+(?:,\d*)?\}`)
)

// translateRegex turns an expression of tokenizer.json into regexp2's syntax,
// and refuses what it cannot be sure of. Those files are written for Oniguruma
// unless they say otherwise: there ^ and $ match at every line, and {1,3}+ repeats a repeat.
func translateRegex(source string, oniguruma bool) (string, error) {
	if len(source) > maxRegexBytes {
		return "", fmt.Errorf("it is beyond the limit of %d KiB", maxRegexBytes>>10)
	}
	var out string
	var groups []int
	atom, classes, subtracting := 0, 0, false // the start of the last atom in out, and the open brackets
	for rest := source; rest != ""; {
		_, n := utf8.DecodeRuneInString(rest)
		item, start, inClass := rest[:n], len(out), classes > 0
		switch {
		case item == `\`:
			item = regexEscape.FindString(rest)
			n = len(item)
			switch word := "[" + wordClass + "]"; {
			case n == 0 || inClass && item == `\W`:
				return "", fmt.Errorf("%.2s is not known there", rest)
			case item == `\w` && inClass:
				item = wordClass
			case item == `\w`:
				item = word
			case item == `\W`:
				item = "[^" + wordClass + "]"
			case item == `\b` && !inClass:
				item = "(?:(?<=" + word + ")(?!" + word + ")|(?<!" + word + ")(?=" + word + "))"
			case n == 2 && rest[1] == '_':
				item = "_"
			}
		case classes == 1 && strings.HasPrefix(rest, "&&[^"):
			item, n, classes, subtracting = "-[", 4, 2, true
		case inClass && (strings.HasPrefix(rest, "&&") || strings.HasPrefix(rest, "[^") || strings.HasPrefix(rest, "[:")),
			strings.HasPrefix(rest, "[]"), strings.HasPrefix(rest, "[^]"), !inClass && strings.HasPrefix(rest, "{,"):
			return "", fmt.Errorf("%.2s is not known there", rest)
		case item == "[":
			if classes++; inClass {
				item = "" // a class within a class adds its members
			}
		case item == "]" && inClass:
			if classes--; classes == 1 && subtracting {
				subtracting = false
			} else if classes > 0 {
				item = ""
			}
		case inClass:
		case item == "(":
			if item = regexGroup.FindString(rest); item == "(" && strings.HasPrefix(rest, "(?") {
				return "", fmt.Errorf("%.4s is not known", rest)
			}
			n, groups = len(item), append(groups, start)
		case item == ")":
			if len(groups) == 0 {
				return "", errors.New("a bracket closes that was not opened")
			}
			start, groups = groups[len(groups)-1], groups[:len(groups)-1]
		case oniguruma && (item == "^" || item == "$"):
			item = "(?m:" + item + ")"
		case item == "$":
			item = `\z`
		case item == "{" && regexRepeat.MatchString(rest):
			item, start = regexRepeat.FindString(rest), atom
			if n = len(item); oniguruma && strings.HasPrefix(rest[n:], "+") {
				out, item = out[:atom]+"(?:"+out[atom:], item+")"
			}
		}
		if !inClass {
			atom = start
		}
		if out, rest = out+item, rest[n:]; len(out) > 2*maxRegexBytes {
			return "", fmt.Errorf("it grows beyond the limit of %d KiB", 2*maxRegexBytes>>10)
		}
	}
	return out, nil
}
