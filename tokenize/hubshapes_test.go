package tokenize

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
)

// shape is a tokenizer.json but for its tokens and merges.
type shape struct {
	name, normalizer, pre, post string
	model                       string // keys beside vocab and merges
	normalized                  bool   // of the added tokens
}

const (
	bytesOnly   = `{"type":"ByteLevel","add_prefix_space":false,"trim_offsets":true,"use_regex":false}`
	bytesGPT2   = `{"type":"ByteLevel","add_prefix_space":false,"trim_offsets":true,"use_regex":true}`
	spaceToMark = `{"type":"Replace","pattern":{"String":" "},"content":"▁"}`
	fallsBack   = `"unk_token":"<unk>","fuse_unk":true,"byte_fallback":true,`
	wholeWords  = `"ignore_merges":true,`
	startsWithS = `{"type":"TemplateProcessing","single":[{"SpecialToken":{"id":"<s>","type_id":0}},{"Sequence":{"id":"A","type_id":0}}],
		"pair":[{"Sequence":{"id":"A","type_id":0}},{"Sequence":{"id":"B","type_id":1}}],"special_tokens":{"<s>":{"id":"<s>","ids":[1],"tokens":["<s>"]}}}`
)

func sequence(key string, parts ...string) string {
	return fmt.Sprintf(`{"type":"Sequence",%q:[%s]}`, key, strings.Join(parts, ","))
}

func splitting(expression string, b behavior, invert bool) string {
	return fmt.Sprintf(`{"type":"Split","pattern":{"Regex":%s},"behavior":%q,"invert":%t}`, must(json.Marshal(expression)), b, invert)
}

func byteSplits(expressions ...string) string {
	var parts []string
	for _, e := range expressions {
		parts = append(parts, splitting(e, isolated, false))
	}
	return sequence("pretokenizers", append(parts, bytesOnly)...)
}

// shapes are those of the families, and then each other part that is followed.
func shapes() []shape {
	const (
		short  = `(?i:'s|'t|'re|'ve|'m|'ll|'d)`
		tail   = `|\s*[\r\n]+|\s+(?!\S)|\s+`
		llama3 = short + `|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*` + tail
		word1  = `[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+`
		word2  = `[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*`
		gpt4o  = word1 + short + `?|` + word2 + short + `?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*` + tail
		nfc    = `{"type":"NFC"}`
	)
	metaspace := func(scheme string, split bool) string {
		return fmt.Sprintf(`{"type":"Metaspace","replacement":"▁","prepend_scheme":%q,"split":%t}`, scheme, split)
	}
	bytesAfter := func(parts ...string) string { return sequence("pretokenizers", append(parts, bytesOnly)...) }
	all := []shape{
		{name: "Llama 2", normalizer: sequence("normalizers", `{"type":"Prepend","prepend":"▁"}`, spaceToMark), post: startsWithS, model: fallsBack, normalized: true},
		{name: "Mistral 7B", pre: metaspace("first", false), post: startsWithS, model: fallsBack},
		{name: "Gemma", normalizer: spaceToMark, pre: `{"type":"Split","pattern":{"String":" "},"behavior":"MergedWithPrevious","invert":false}`, post: startsWithS, model: fallsBack},
		{name: "Llama 3", pre: byteSplits(llama3), post: sequence("processors", bytesGPT2, startsWithS), model: wholeWords},
		{name: "Phi-4", pre: bytesAfter(splitting(llama3, removed, true))},
		{name: "Qwen3", normalizer: nfc, pre: byteSplits(strings.Replace(llama3, "{1,3}", "", 1)), post: bytesOnly, model: `"continuing_subword_prefix":"","end_of_word_suffix":"",`},
		{name: "Qwen3.5", normalizer: nfc, pre: byteSplits(short + `|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*` + tail)},
		{name: "gpt-oss", pre: byteSplits(gpt4o), model: wholeWords},
		{name: "Tekken", pre: byteSplits(word1 + `|` + word2 + `|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*` + tail), post: startsWithS, model: wholeWords},
		{name: "DeepSeek V3", normalizer: sequence("normalizers"), normalized: true, pre: byteSplits(`\p{N}{1,3}`, "[一-龥\u3040-ゟ゠-ヿ]+",
			"[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+")},
		{name: "DeepSeek Coder", pre: bytesAfter(splitting("[\r\n]", isolated, false), splitting(`\s?\p{L}+`, isolated, false), splitting(`\s?\p{P}+`, isolated, false),
			splitting(`\s+$`, isolated, false), `{"type":"Digits","individual_digits":true}`)},
		{name: "GPT-2", pre: bytesGPT2, post: bytesGPT2},
		{name: "RoBERTa", pre: strings.Replace(bytesGPT2, "false", "true", 1), post: `{"type":"RobertaProcessing","sep":["</s>",2],"cls":["<s>",1],"trim_offsets":true,"add_prefix_space":true}`},
		{name: "BLOOM", pre: byteSplits(` ?[^(\s|[.,!?…。，、।۔،])]+`)},
		{name: "Punctuation", pre: sequence("pretokenizers", `{"type":"Punctuation","behavior":"Contiguous"}`, `{"type":"Digits","individual_digits":false}`, bytesGPT2)},
		{name: "Kimi", pre: byteSplits(`[\p{Han}]+|` + strings.ReplaceAll(gpt4o, `\p{M}]`, `\p{M}&&[^\p{Han}]]`))},
		{name: "Aya", pre: byteSplits(`\d{1,3}(?=(?:\d{3})*\b)`, gpt4o)},
		{name: "possessive", pre: byteSplits(`'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s`)},
		{name: "empty matches", pre: byteSplits(`\p{N}+`, `(?=(\d{3})+(?!\d))`)},
		{name: "Metaspace", pre: metaspace("always", true), model: fallsBack},
		{name: "unknown", normalizer: sequence("normalizers", `{"type":"NFKC"}`, `{"type":"Lowercase"}`), pre: `{"type":"Whitespace"}`, model: `"unk_token":"<unk>",`},
		{name: "fused", normalizer: `{"type":"NFD"}`, pre: `{"type":"WhitespaceSplit"}`, model: `"unk_token":"<unk>","fuse_unk":true,`},
		{name: "dropped", normalizer: sequence("normalizers", `{"type":"Strip","strip_left":true,"strip_right":true}`, `{"type":"Replace","pattern":{"Regex":" {2,}"},"content":"_"}`),
			pre: `{"type":"CharDelimiterSplit","delimiter":"e"}`},
	}
	for _, b := range []behavior{removed, contiguous, mergedWithPrevious, mergedWithNext} {
		all = append(all, shape{name: string(b), pre: bytesAfter(splitting(`[\s\d]`, b, false))})
	}
	return all
}

// file gives the shape a vocabulary that merges the pairs in a text, and many
// pairs of those, in a random order. A word boundary in the wrong place then changes the ids.
func (s shape) file(text string, seed uint64) []byte {
	r := rand.New(rand.NewPCG(seed, 1))
	vocab := map[string]int{}
	add := func(token string) bool {
		_, had := vocab[token]
		if !had {
			vocab[token] = len(vocab)
		}
		return !had
	}
	for _, token := range []string{"<unk>", "<s>", "</s>", "the", "▁the"} {
		add(token)
	}
	switch {
	case strings.Contains(s.pre, "ByteLevel"):
		text = string(appendMapped(nil, text))
		for b := range 256 {
			add(string(appendMapped(nil, string([]byte{byte(b)}))))
		}
	case s.model == fallsBack:
		text = markSpaces(text, false)
		for b := range 256 {
			add(fmt.Sprintf("<0x%02X>", b))
		}
	}
	var merges []any
	symbols := strings.Split(text, "")
	for i, symbol := range symbols {
		if _, has := vocab[symbol]; !has && []rune(symbol)[0]%7 == 6 {
			symbols[i] = "" // no token
		} else {
			add(symbol)
		}
	}
	for range 2 {
		var joined []string
		for i := 1; i < len(symbols); i++ {
			left, right := symbols[i-1], symbols[i]
			if left == "" || right == "" {
				continue
			}
			if add(left + right) {
				merges = append(merges, []string{left, right})
				if seed%2 == 0 && strings.Contains(s.pre, "ByteLevel") {
					merges[len(merges)-1] = left + " " + right
				}
			}
			if i%2 == 1 && len(joined) < 1500 {
				joined = append(joined, left+right)
			}
		}
		symbols = joined
	}
	r.Shuffle(len(merges), func(i, j int) { merges[i], merges[j] = merges[j], merges[i] })

	added := []addedToken{
		{Content: "<s>", Special: true}, {Content: "</s>", Special: true, StripRight: true}, {Content: "<|end|>", Special: true, Normalized: s.normalized},
		{Content: "<mask>", StripLeft: true}, {Content: "<|im_"}, {Content: "<|im_end|>"}, {Content: "HTTP", SingleWord: true}, {Content: "\n\n", Normalized: s.normalized},
	}
	next := int32(len(vocab))
	for i, a := range added {
		if id, ok := vocab[a.Content]; ok {
			added[i].ID = int32(id)
		} else {
			added[i].ID, next = next, next+1
		}
	}
	orNull := func(part string) string { return map[bool]string{true: "null", false: part}[part == ""] }
	return fmt.Appendf(nil, `{"version":"1.0","added_tokens":%s,"normalizer":%s,"pre_tokenizer":%s,"post_processor":%s,"decoder":null,"model":{"type":"BPE",%s"vocab":%s,"merges":%s}}`,
		must(json.Marshal(added)), orNull(s.normalizer), orNull(s.pre), orNull(s.post), s.model, must(json.Marshal(vocab)), must(json.Marshal(merges)))
}
