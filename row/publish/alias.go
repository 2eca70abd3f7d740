package publish

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A kind is a sort of private value. Its aliases are its stem and a number.
type kind struct{ name, stem string }

var (
	kindHost     = kind{"host name", "host"}
	kindUser     = kind{"user name", "user"}
	kindUID      = kind{"user id", "uid"}
	kindHome     = kind{"home folder", "home"}
	kindGPU      = kind{"GPU UUID", "gpu"}
	kindBus      = kind{"bus id", "bus"}
	kindAddress  = kind{"address", "address"}
	kindLoopback = kind{"loopback address", "loopback"}
	kindPort     = kind{"port", "port"}
	kindCgroup   = kind{"cgroup", "cgroup"}
	kindKey      = kind{"public key", "key"}
	kindSecret   = kind{"secret", "secret"}
	kindHidden   = kind{"hidden value", "hidden"}
	kindEnv      = kind{"environment value", "value"}
	kindStat     = kind{"stat key", ""} // removed, so it needs no alias
)

// kinds is the order in which replacements are listed, and in which they win a tie.
var kinds = []kind{kindHost, kindUser, kindUID, kindHome, kindGPU, kindBus, kindAddress, kindLoopback, kindPort, kindCgroup, kindKey, kindSecret, kindHidden, kindEnv, kindStat}

// A value is one private thing, however it is spelt.
type value struct {
	kind kind
	key  string
}

// A span is a place in a text where a value stands.
type span struct {
	from, to int
	value
}

func shifted(spans []span, by int) []span {
	for i := range spans {
		spans[i].from += by
		spans[i].to += by
	}
	return spans
}

// A redactor serves one site. It reads every bundle twice: first to learn the
// private values from where they stand, and after settle to replace them
// wherever they stand.
type redactor struct {
	keepEnv  []string
	learning bool
	// Once done is closed, nothing more is found, and the caller must give up.
	done <-chan struct{}

	values   []value // in the order in which they were learnt
	spelling map[value]string
	shortFor map[string]string // a host's full name, by its first label
	cards    map[string]string // the keys of the cards that a driver listed, by each start of them
	versions map[string]bool   // numbers that look like addresses, and are not
	envNames map[string][]string
	words    vocabulary

	taken   map[string]bool // what looks like an alias in the input, and so cannot be one
	aliases map[value]string
	next    map[kind]int
	needles needles
	notes   []string

	found  map[string][]span    // a memo of find
	fields map[[2]string]string // what each changed field became, by its text before and after
	alike  map[string]int       // how many fields were changed to each text
	counts map[value]int        // in the bundle at hand
}

func newRedactor(keepEnv []string) *redactor {
	return &redactor{
		keepEnv: keepEnv, learning: true,
		spelling: map[value]string{}, shortFor: map[string]string{}, cards: map[string]string{}, versions: map[string]bool{}, envNames: map[string][]string{},
		taken: map[string]bool{}, aliases: map[value]string{}, next: map[kind]int{},
		found: map[string][]span{}, fields: map[[2]string]string{}, alike: map[string]int{}, counts: map[value]int{},
	}
}

func (r *redactor) stopped() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (r *redactor) learn(v value, spelling string) {
	if !r.knows(v) && v.key != "" {
		r.values, r.spelling[v] = append(r.values, v), strings.Clone(spelling)
	}
}

func (r *redactor) knows(v value) bool {
	_, known := r.spelling[v]
	return known
}

var aliasShape = regexp.MustCompile(`(?:host|user|uid|home|gpu|bus|address|loopback|port|cgroup|key|secret|hidden|value)-\d{1,6}\b`)

// reserve keeps new aliases apart from whatever looks like one in text.
func (r *redactor) reserve(text string) {
	for _, alias := range aliasesIn(text) {
		r.taken[alias] = true
	}
}

// aliasesIn lists what looks like an alias in a text, in any case. The pattern is slow, so it reads only around a dash before a digit.
func aliasesIn(text string) (list []string) {
	const before, after = len("loopback"), len("-123456") + 1
	for at := range len(text) - 1 {
		if text[at] == '-' && isDigit(text[at+1]) && at > 0 && isLetter(text[at-1]) {
			from := max(at-before, 0)
			near := lower(text[from:min(at+after, len(text))])
			for _, m := range aliasShape.FindAllStringIndex(near, -1) {
				if m[0] < at-from && at-from < m[1] {
					list = append(list, near[m[0]:m[1]])
				}
			}
		}
	}
	return list
}

func (r *redactor) alias(v value) string {
	if _, named := r.aliases[v]; !named && v.kind != kindStat {
		for r.aliases[v] == "" || r.taken[r.aliases[v]] {
			r.aliases[v] = fmt.Sprintf("%s-%d", v.kind.stem, r.next[v.kind])
			r.next[v.kind]++
		}
	}
	return r.aliases[v]
}

// replace puts aliases in the place of spans. While learning, it only takes note of them.
func (r *redactor) replace(text string, spans []span) string {
	// The values outlive the text, which may be a whole log, so they must not be parts of it.
	spans = slices.Clone(spans)
	for i := range spans {
		spans[i].key = strings.Clone(spans[i].key)
	}
	if r.learning {
		for _, s := range spans {
			r.learn(s.value, text[s.from:s.to])
		}
		return text
	}
	if len(spans) == 0 {
		return text
	}
	slices.SortStableFunc(spans, func(a, b span) int {
		return cmp.Or(a.from-b.from, b.to-a.to, slices.Index(kinds, a.kind)-slices.Index(kinds, b.kind))
	})
	var out strings.Builder
	done := 0
	for _, s := range spans {
		if s.to <= done {
			continue
		}
		out.WriteString(text[done:max(done, s.from)]) // of two that overlap, both go
		r.learn(s.value, text[s.from:s.to])
		out.WriteString(r.alias(s.value))
		r.counts[s.value]++
		done = s.to
	}
	return out.String() + text[done:]
}

// distinct keeps two fields that differ from becoming equal, as two spellings
// of one value would; a pin or a setting could change its verdict otherwise.
func (r *redactor) distinct(before, after string) string {
	if before == after {
		return after
	}
	change := [2]string{before, after}
	if _, seen := r.fields[change]; !seen {
		r.fields[change] = after
		if r.alike[after]++; r.alike[after] > 1 {
			r.fields[change] = fmt.Sprintf("%s~%d", after, r.alike[after])
		}
	}
	return r.fields[change]
}

// lower changes only ASCII letters, so that offsets stay the same.
func lower(s string) string {
	b := []byte(s)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] += 'a' - 'A'
		}
	}
	return string(b)
}

func (r *redactor) host(name string) value {
	name = lower(name)
	return value{kindHost, cmp.Or(r.shortFor[name], name)}
}

func user(name string) value { return value{kindUser, lower(name)} }

func cardKey(uuid string) string {
	return strings.ReplaceAll(strings.TrimPrefix(lower(uuid), "gpu-"), "-", "")
}

// gpu names a card by its UUID, or by the start of it, as CUDA allows.
func (r *redactor) gpu(uuid string) value {
	key := cardKey(uuid)
	return value{kindGPU, cmp.Or(r.cards[key], key)}
}

func (r *redactor) isCard(key string) bool { return key != "" && r.cards[key] == key }

func (r *redactor) addCard(key string) {
	for n := 4; n < min(len(key), 64); n++ {
		r.cards[key[:n]] = cmp.Or(r.cards[key[:n]], key)
	}
	r.cards[key] = key
}

// bus names a slot, with a domain of any width or none.
func bus(id string) value {
	id = lower(id)
	if domain, rest, _ := strings.Cut(id, ":"); strings.Contains(rest, ":") && strings.Trim(domain, "0") == "" {
		id = rest
	}
	return value{kindBus, id}
}
