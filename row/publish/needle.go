package publish

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/benchrow/benchrow/internal/prose"
	"github.com/benchrow/benchrow/internal/secret"
	"github.com/benchrow/benchrow/schema"
)

// A needle is one spelling of a known value, looked for in any case.
type needle struct {
	text  string
	keep  int // so many bytes of it are only its context
	edges edges
	value
	// mustGo is set if the text can be nothing but the value, so that no output may hold it.
	mustGo bool
}

// edges says what may not stand next to a needle.
type edges int

const (
	anywhere edges = iota
	wordEdges
	letterEdges // a digit may
	numberEdges // nor may more of a dotted number
	pathEdges   // it is whole components of a path
	rootEdges   // and it opens the path
)

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isWord(c byte) bool   { return isLetter(c) || isDigit(c) }
func isName(c byte) bool   { return isWord(c) || c == '-' || c == '_' || c == '.' }

func only(s, set string) bool { return strings.Trim(s, set) == "" }

const (
	digits  = "0123456789"
	hex     = digits + "abcdef"
	letters = "abcdefghijklmnopqrstuvwxyz"
)

// escapeEnd matches an escape, whose last character only looks like part of a word.
var escapeEnd = regexp.MustCompile(`(?i)(?:\\[nrt]|\\u[0-9a-f]{4}|%[0-9a-f]{2}|~1|\[[0-9;]*m)$`)

// fits reports whether text[from:to] stands apart as far as the edges demand.
func (e edges) fits(text string, from, to int) bool {
	at := func(i int) byte {
		if i < 0 || i >= len(text) {
			return ' '
		}
		return text[i]
	}
	before, after := at(from-1), at(to)
	if isWord(before) && escapeEnd.MatchString(text[max(from-12, 0):from]) {
		before = ' '
	}
	continues := isName(after) && (after != '.' || isWord(at(to+1)))
	switch e {
	case wordEdges:
		return !isWord(before) && !isWord(after)
	case letterEdges:
		return !isLetter(before) && !isLetter(after)
	case numberEdges:
		return !isWord(before) && !isWord(after) && (before != '.' || !isWord(at(from-2))) && (after != '.' || !isDigit(at(to+1)))
	case pathEdges:
		return !continues
	case rootEdges:
		return !continues && !isName(before)
	}
	return true
}

// edgesOf is as loose as a name allows without matching within a word or a digest.
func edgesOf(name string) edges {
	switch {
	case only(name, hex) && len(name) < 20:
		return wordEdges
	case only(name, letters) && len(name) < 12:
		if len(name) >= 5 {
			return letterEdges
		}
	case len(name) >= 8:
		return anywhere
	}
	return wordEdges
}

// generic holds names that many machines share, or that are parts of common paths.
const generic = ` root user users admin administrator guest nobody default public shared test tester demo dev ci runner build builder worker ` +
	`ubuntu debian fedora arch centos rocky nixos linux docker container vagrant ec2-user jovyan pi nvidia cuda gpu cpu ollama llama strata ` +
	`bench benchrow model models data home work workspace tmp var opt usr bin lib lib64 etc src api app apps local share run sys proc ` +
	`server host node main master desktop laptop workstation box ups git python go v1 password secret token none empty changeme `

func isGeneric(name string) bool { return len(name) < 2 || strings.Contains(generic, " "+name+" ") }

// settle ends the learning: it names the aliases, and decides how widely each value is looked for.
func (r *redactor) settle() {
	for _, name := range schema.Names() {
		text, _ := schema.Get(name)
		addWord(&r.words.fixed, string(text))
	}
	addWord(&r.words.fixed, strings.Join(prose.Words(), " "))
	r.words.index()
	for _, v := range r.values {
		r.distinct(r.spelling[v], r.alias(v)) // the first spelling gets the plain alias
		r.needlesOf(v)
	}
	r.learning = false
	clear(r.found)
}

func (r *redactor) needlesOf(v value) {
	add := func(text string, e edges) {
		r.needles.add(needle{text: lower(text), edges: e, value: v, mustGo: true})
	}
	after := func(context, text string, e edges) {
		r.needles.add(needle{text: lower(context + text), keep: len(context), edges: e, value: v})
	}
	isRare := func(text string, least int) bool {
		text = lower(text)
		return len(text) >= least && !isGeneric(text) && (!only(text, digits+".") || len(text) >= 10) && (len(text) >= 4 || only(text, letters)) &&
			!r.words.has(needle{text: text, edges: edgesOf(text), value: v})
	}
	// ifRare adds a text unless it is also something else, and reports whether it did.
	ifRare := func(text string, least int) bool {
		rare := isRare(text, least)
		if rare {
			add(text, edgesOf(lower(text)))
		}
		return rare
	}
	spelt := r.spelling[v]
	switch v.kind {
	case kindHost:
		short, domain, _ := strings.Cut(v.key, ".")
		if !ifRare(v.key, 3) {
			r.noteCommon(v)
		}
		if r.shortFor[short] == v.key {
			ifRare(short, 3)
			if strings.Contains(domain, ".") {
				ifRare(domain, 3)
			}
		}
	case kindUser:
		if !ifRare(v.key, 3) {
			r.noteCommon(v)
			if !isGeneric(v.key) {
				after("/", v.key, pathEdges)
				after(`\`, v.key, pathEdges)
			}
		}
		// A first name or a surname may stand alone, though in a text it may be anybody's.
		for _, part := range namesIn(spelt) {
			if isRare(part, 3) {
				after("", part, edgesOf(lower(part)))
			}
		}
	case kindHome:
		r.needles.add(needle{text: lower(v.key), keep: 1, edges: rootEdges, value: v, mustGo: !isGeneric(lower(path.Base(v.key)))})
	case kindGPU:
		bare := strings.TrimPrefix(lower(spelt), "gpu-")
		if len(v.key) >= 16 {
			add("gpu-"+bare, anywhere)
			add(bare, anywhere)
			add(v.key, anywhere)
			break
		}
		ifRare(spelt, 4)
		ifRare(bare, 8)
	case kindBus:
		if len(spelt) >= 10 {
			add(spelt, wordEdges)
		}
	case kindAddress:
		if !r.versions[spelt] {
			add(spelt, numberEdges)
		}
	case kindHidden:
		add(spelt, anywhere)
	case kindSecret, kindKey, kindCgroup:
		for _, text := range secret.Spellings(spelt) {
			ifRare(text, secret.Least)
		}
	case kindEnv:
		for _, name := range r.envNames[v.key] {
			after(name+"=", spelt, wordEdges)
			after(name+":", spelt, wordEdges)
		}
		// A path may be a part of others, and a single word a part of anything.
		if !strings.HasPrefix(spelt, "/") && !only(lower(spelt), letters) {
			ifRare(spelt, 8)
		}
	}
}

func (r *redactor) noteCommon(v value) {
	r.notes = append(r.notes, fmt.Sprintf("the %s %q is short or an ordinary word, so it was replaced only where it stands as a %[1]s", v.kind.name, r.spelling[v]))
}
