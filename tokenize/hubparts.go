package tokenize

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/unicode/norm"
)

// Limits on the parts of a tokenizer.json: their number, and how many times longer they may make a text.
const (
	maxParts  = 64
	maxGrowth = 256
)

// part is a normalizer, a pre-tokenizer or a post-processor. Its type says which fields count.
type part struct {
	Type          string `json:"type"`
	Normalizers   []part `json:"normalizers,omitzero"`
	PreTokenizers []part `json:"pretokenizers,omitzero"`
	Processors    []part `json:"processors,omitzero"`

	Pattern struct {
		String string     `json:"String,omitzero"`
		Regex  *hubRegexp `json:"Regex,omitzero"`
	} `json:"pattern,omitzero"`
	Behavior   behavior `json:"behavior,omitzero"`
	Invert     bool     `json:"invert,omitzero"`
	Content    string   `json:"content,omitzero"`
	Prepend    string   `json:"prepend,omitzero"`
	StripLeft  bool     `json:"strip_left,omitzero"`
	StripRight bool     `json:"strip_right,omitzero"`

	AddPrefixSpace   *bool  `json:"add_prefix_space,omitzero"`
	UseRegex         *bool  `json:"use_regex,omitzero"`
	IndividualDigits bool   `json:"individual_digits,omitzero"`
	Delimiter        string `json:"delimiter,omitzero"`
	Replacement      string `json:"replacement,omitzero"`
	PrependScheme    string `json:"prepend_scheme,omitzero"`
	WhitespaceMatch  string `json:"whitespace_match,omitzero"`
	Split            *bool  `json:"split,omitzero"`

	Single  []templateItem          `json:"single,omitzero"`
	Special map[string]templateItem `json:"special_tokens,omitzero"`
	// First and Last are each a token and its id.
	First []jsontext.Value `json:"cls,omitzero"`
	Last  []jsontext.Value `json:"sep,omitzero"`
}

// templateItem gives ids, or the name of some. One that does neither stands for the text.
type templateItem struct {
	IDs   []int32 `json:"ids"`
	Named *struct {
		Name string `json:"id"`
	} `json:"SpecialToken"`
}

// hubRegexp is a string in version 1.0 of the format.
type hubRegexp struct {
	Pattern string `json:"pattern"`
	Syntax  string `json:"syntax"`
}

func (r *hubRegexp) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if r.Syntax = "oniguruma"; d.PeekKind() == '"' {
		return json.UnmarshalDecode(d, &r.Pattern)
	}
	type fields hubRegexp
	return json.UnmarshalDecode(d, (*fields)(r))
}

// A change rewrites a piece of text.
type change = func(w *walk, text string) string

// builder gives a tokenizer its parts.
type builder struct {
	t       *Tokenizer
	limit   time.Duration
	parts   int
	growth  int
	mapNext bool // the last stage was ByteLevel
}

func (b *builder) addParts(d *hubDocument) error {
	for _, step := range []struct {
		name  string
		value jsontext.Value
		add   func(part) error
	}{
		{"normalizer", d.Normalizer, b.addNormalizer},
		{"piece_normalizer", d.PieceNormalizer, b.addPieceNormalizer},
		{"pre_tokenizer", d.PreTokenizer, b.addPreTokenizer},
		{"post_processor", d.PostProcessor, b.addPostProcessor},
	} {
		if len(step.value) == 0 || step.value.Kind() == 'n' {
			continue
		}
		var whole part
		if len(step.value) > maxPartBytes {
			return unsupportedPart("the %s is beyond the limit of %d MiB", step.name, maxPartBytes>>20)
		} else if err := json.Unmarshal(step.value, &whole); err != nil {
			return damaged(fmt.Errorf("its %s: %.300s", step.name, err.Error()))
		}
		for _, p := range whole.flat(nil) {
			if b.parts++; b.parts > maxParts {
				return unsupportedPart("it has more than the limit of %d parts", maxParts)
			}
			if err := step.add(p); err != nil {
				return unsupportedPart("the %s %.64q %v", step.name, p.Type, err)
			}
			if b.growth > maxGrowth {
				return unsupportedPart("the %s %.64q could make a text more than %d times as long", step.name, p.Type, maxGrowth)
			}
			settings, err := json.Marshal(p, json.Deterministic(true))
			if err != nil {
				return damaged(err)
			}
			b.t.hub.settings += step.name + string(settings)
		}
	}
	return nil
}

// flat appends the parts of a sequence, or the part itself.
func (p *part) flat(all []part) []part {
	if p.Type != "Sequence" {
		return append(all, *p)
	}
	for _, inner := range slices.Concat(p.Normalizers, p.PreTokenizers, p.Processors) {
		all = inner.flat(all)
	}
	return all
}

var errUnknownPart = errors.New("is not known")

func ofPrompts(normalize func(string) string) change {
	return func(w *walk, text string) string {
		if w.generated {
			return text
		}
		return normalize(text)
	}
}

func lowerCase(text string) string {
	// The capitals that Unicode 16.0 added.
	added := unicode.SpecialCase{}
	for _, c := range [][3]uint32{{0x1C89, 0x1C89, 0x1C8A}, {0xA7CB, 0xA7CB, 0x264}, {0xA7CC, 0xA7CC, 0xA7CD}, {0xA7DA, 0xA7DA, 0xA7DB}, {0xA7DC, 0xA7DC, 0x19B}, {0x10D50, 0x10D65, 0x10D70}} {
		added = append(added, unicode.CaseRange{Lo: c[0], Hi: c[1], Delta: [3]rune{unicode.LowerCase: rune(c[2]) - rune(c[0])}})
	}
	return strings.ToLowerSpecial(added, strings.ReplaceAll(text, "\u0130", "i\u0307"))
}

func replacing(find finder, content string) change {
	return func(w *walk, text string) string {
		var out strings.Builder
		last := 0
		find(w, text, func(start, end int) {
			out.WriteString(text[last:start])
			out.WriteString(content)
			last = end
		})
		out.WriteString(text[last:])
		return out.String()
	}
}

func (b *builder) addNormalizer(p part) error {
	var c change
	switch p.Type {
	case "NFC", "NFD", "NFKC", "NFKD":
		c = ofPrompts(map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}[p.Type].String)
	case "Lowercase":
		c = ofPrompts(lowerCase)
	case "Prepend":
		c = ofPrompts(func(text string) string { return p.Prepend + text })
		b.growth *= 1 + min(len(p.Prepend), maxGrowth)
	case "Strip":
		c = ofPrompts(func(text string) string {
			if p.StripLeft {
				text = strings.TrimLeftFunc(text, isSpace)
			}
			if p.StripRight {
				text = strings.TrimRightFunc(text, isSpace)
			}
			return text
		})
	case "Replace":
		find, err := b.finder(p)
		if err != nil {
			return err
		}
		c = replacing(find, p.Content)
		b.growth *= 1 + min(len(p.Content), maxGrowth)/max(len(p.Pattern.String), 1)
	default:
		return errUnknownPart
	}
	b.t.hub.normalizers = append(b.t.hub.normalizers, c)
	return nil
}

// knownPatterns are the expressions of the common families, as their files spell them.
func knownPatterns() map[string]pattern {
	const (
		shortened = `(?i:'s|'t|'re|'ve|'m|'ll|'d)`
		capitals  = `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`
		smalls    = `[\p{Ll}\p{Lm}\p{Lo}\p{M}]`
		first     = reLead + capitals + `*` + smalls + `+`
		second    = reLead + capitals + `+` + smalls + `*`
		breaks    = `|` + reSigns + `[\r\n]*|` + reSpace
		slashes   = `|` + reSigns + `[\r\n/]*|` + reSpace
	)
	return map[string]pattern{
		shortened + `|` + reLead + `\p{L}+|\p{N}{1,3}` + breaks:                                    folded(words(letter, 3)),
		shortened + `|` + reLead + `\p{L}+|\p{N}` + breaks:                                         folded(words(letter, 1)),
		shortened + `|` + reLead + `[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|` + reSpace: folded(words(letter|mark, 1)),
		first + shortened + `?|` + second + shortened + `?|\p{N}{1,3}` + slashes:                   trueCasedWords(true, 3),
		first + `|` + second + `|\p{N}` + slashes:                                                  trueCasedWords(false, 1),

		`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`: gpt2Words,
		`\p{N}{1,3}`: numbers(3),
		"[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+": kanaAndHan,
		"[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|" + `[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|` + reSpace: deepSeekWords,
	}
}

// known returns the code for an expression, or nil. Some files hold line ends where others hold their escapes.
func (r *hubRegexp) known() pattern {
	if r == nil {
		return nil
	}
	return knownPatterns()[strings.NewReplacer("\r", `\r`, "\n", `\n`).Replace(r.Pattern)]
}

func (b *builder) finder(p part) (finder, error) {
	r := p.Pattern.Regex
	if r == nil && p.Pattern.String == "" {
		return nil, errors.New("has no pattern")
	} else if r == nil {
		return literal(p.Pattern.String), nil
	} else if known := r.known(); known != nil {
		return known.finder, nil
	}
	var find finder
	source, err := translateRegex(r.Pattern, r.Syntax == "oniguruma")
	if err == nil {
		find, err = compileRegex(source, b.limit)
	}
	if err != nil {
		return nil, fmt.Errorf("has the expression %.80q, which cannot be followed (%.120s)", r.Pattern, err.Error())
	}
	return find, nil
}

func (b *builder) add(s stage) { b.t.pre.stages = append(b.t.pre.stages, s) }

// prefix starts each piece of a prompt with s, or only its first piece, unless it starts so already.
func (b *builder) prefix(s string, onlyFirst bool) {
	b.add(rewrite(func(w *walk, text string) string {
		if w.generated || onlyFirst && !w.first || strings.HasPrefix(text, s) {
			return text
		}
		return s + text
	}))
}

func (b *builder) addPieceNormalizer(p part) error {
	switch {
	case p.Type == "PrefixSpace":
		b.prefix(" ", false)
		return nil
	case p.Type != "Metaspace":
		return errUnknownPart
	case p.Replacement != spaceMark:
		return fmt.Errorf("has the replacement %.8q, and not %q", p.Replacement, spaceMark)
	case cmp.Or(p.WhitespaceMatch, "only_space") != "only_space":
		return fmt.Errorf("has the whitespace_match %.20q", p.WhitespaceMatch)
	}
	b.add(rewrite(func(_ *walk, text string) string { return markSpaces(text, false) }))
	switch scheme := cmp.Or(p.PrependScheme, p.Prepend, "always"); {
	case scheme == "never" || !*cmp.Or(p.AddPrefixSpace, new(true)):
	case scheme == "always" || scheme == "first":
		b.prefix(spaceMark, scheme == "first")
	default:
		return fmt.Errorf("has the prepend scheme %.20q", scheme)
	}
	return nil
}

func (b *builder) addPreTokenizer(p part) error {
	t, how := b.t, cmp.Or(p.Behavior, isolated)
	if !slices.Contains([]behavior{isolated, removed, contiguous, mergedWithPrevious, mergedWithNext}, how) {
		return fmt.Errorf("has the behavior %.32q", how)
	}
	if b.mapNext {
		// The stages after ByteLevel see the text as it is spelt.
		b.add(rewrite(func(_ *walk, text string) string { return string(appendMapped(nil, text)) }))
		b.mapNext, t.hub.mapsEarlier = false, true
	}
	switch p.Type {
	case "ByteLevel":
		if t.scheme == byteLevel {
			return errors.New("maps the bytes a second time")
		}
		if *cmp.Or(p.AddPrefixSpace, new(true)) {
			b.prefix(" ", false)
		}
		if *cmp.Or(p.UseRegex, new(true)) {
			b.add(isolate(gpt2Words))
		}
		t.scheme, b.mapNext = byteLevel, true
	case "Metaspace":
		if err := b.addPieceNormalizer(p); err != nil {
			return err
		}
		if *cmp.Or(p.Split, new(true)) {
			b.add(cutAt(literal(spaceMark), mergedWithNext, false))
		}
	case "Split":
		if known := p.Pattern.Regex.known(); known != nil && how == isolated {
			b.add(isolate(known))
			break
		}
		find, err := b.finder(p)
		if err != nil {
			return err
		}
		b.add(cutAt(find, how, p.Invert))
	case "Digits":
		if p.IndividualDigits {
			b.add(isolate(numbers(1)))
		} else {
			b.add(isolate(allNumbers))
		}
	case "Punctuation":
		b.add(cutAt(pattern(onePunctuation).finder, how, false))
	case "WhitespaceSplit":
		b.add(cutAt(spaces, removed, false))
	case "Whitespace":
		p.Type, p.Pattern.Regex, p.Behavior, p.Invert = "Split", &hubRegexp{Pattern: `\w+|[^\w\s]+`}, removed, true
		return b.addPreTokenizer(p)
	case "CharDelimiterSplit":
		if utf8.RuneCountInString(p.Delimiter) != 1 {
			return errors.New("has no delimiter")
		}
		b.add(cutAt(literal(p.Delimiter), removed, false))
	default:
		return errUnknownPart
	}
	return nil
}

// onePunctuation matches \p{P}, or a symbol of ASCII.
func onePunctuation(t *classTable, s string) int {
	if c, n := t.at(s, 0); c == punctuation || c == sign && n == 1 {
		return n
	}
	return 0
}

func (b *builder) addPostProcessor(p part) error {
	var before, after []int32
	switch p.Type {
	case "ByteLevel":
	case "RobertaProcessing", "BertProcessing":
		before, after = []int32{0}, []int32{0}
		if len(p.First) != 2 || len(p.Last) != 2 || json.Unmarshal(p.First[1], &before[0]) != nil || json.Unmarshal(p.Last[1], &after[0]) != nil {
			return errors.New("lacks its cls or sep")
		}
	case "TemplateProcessing":
		side, texts := &before, 0
		for _, item := range p.Single {
			if item.Named != nil {
				item.IDs = p.Special[item.Named.Name].IDs
			} else if item.IDs == nil {
				side, texts = &after, texts+1
			}
			if *side = append(*side, item.IDs...); len(*side) > maxParts {
				return fmt.Errorf("adds more than %d tokens", maxParts)
			}
		}
		if texts != 1 {
			return errors.New("does not hold the text once")
		}
	default:
		return errUnknownPart
	}
	b.t.before, b.t.after = append(before, b.t.before...), append(b.t.after, after...)
	return nil
}
