package tokenize

import (
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// preTokenizer is what a name in tokenizer.ggml.pre stands for.
type preTokenizer struct {
	stages []stage
	traits trait
}

// trait is a set of things that llama.cpp does for some names.
type trait int

const (
	ignoreMerges  trait = 1 << iota // a word that is a token is emitted as it is
	addsBOS                         // the default of add_bos_token
	alwaysBOS                       // whatever add_bos_token says
	startsAtSpace                   // nextWord holds for it
	characters                      // tokens are spelt as text, not through the map of bytes
	marksSpaces                     // a space is spelt as U+2581
	wholeNewlines                   // a run of newlines that is a token is emitted as it is
	wholeUnknown                    // a symbol that is no token becomes the unknown token
	maskStrips                      // <mask> swallows the whitespace before it
	noMerges                        // a file may lack them
)

func (p preTokenizer) has(t trait) bool { return p.traits&t != 0 }

// Parts of the expressions below.
const (
	reContraction = `(?:'[sStTmMdD]|'[rRvV][eE]|'[lL][lL])`
	reLead        = `[^\r\n\p{L}\p{N}]?`
	reSigns       = ` ?[^\s\p{L}\p{N}]+`
	reSpace       = `\s*[\r\n]+|\s+(?!\S)|\s+`
	reMarkedWord  = reLead + `[\p{L}\p{M}]+` + reContraction + `?`
	// llama.cpp's way to tell words by their case, since it counts marks as letters.
	reCasedWord = reLead + `[\p{L}\p{M}-[a-z]]*[\p{L}\p{M}-[A-Z]]+`
	reCapitals  = reLead + `[\p{L}\p{M}-[a-z]]+[\p{L}\p{M}-[A-Z]]*`
	reKanaOrHan = `\u3040-\u30FF\u4E00-\u9FA5`
	reHan       = `\u3400-\u4DBF\u4E00-\u9FFF\uF900-\uFAFF\x{20000}-\x{2A6DF}\x{2A700}-\x{2EBEF}\x{2F800}-\x{2FA1F}`
	reCased     = `A-Za-z\u00B5\u00C0-\u00D6\u00D8-\u00F6\u00F8-\u01BA\u01BC-\u01BF\u01C4-\u0293\u0295-\u02AF\u0370-\u0373\u0376\u0377` +
		`\u037B-\u037D\u037F\u0386\u0388-\u038A\u038C\u038E-\u03A1\u03A3-\u03F5\u03F7-\u0481\u048A-\u052F\u0531-\u0556\u10A0-\u10C5` +
		`\u13A0-\u13F5\u13F8-\u13FD\u1C90-\u1CBA\u1CBD-\u1CBF\u1D00-\u1D2B\u1D6B-\u1D77\u1D79-\u1D9A\u1E00-\u1F15\u1F18-\u1F1D` +
		`\u1F20-\u1F45\u1F48-\u1F4D\u1F50-\u1F57\u1F59\u1F5B\u1F5D\u1F5F-\u1F7D\u1F80-\u1FB4\u1FB6-\u1FBC\u1FBE\u1FC2-\u1FC4` +
		`\u1FC6-\u1FCC\u1FD0-\u1FD3\u1FD6-\u1FDB\u1FE0-\u1FEC\u1FF2-\u1FF4\u1FF6-\u1FFC\u2102\u2107\u210A-\u2113\u2115\u2119-\u211D` +
		`\u2124\u2126\u2128\u212A-\u212D\u212F-\u2134\u2139\u213C-\u213F\u2145-\u2149\u214E\u2183\u2184\u2C00-\u2C7B\u2C7E-\u2CE4` +
		`\u2CEB-\u2CEE\u2CF2\u2CF3\uA640-\uA66D\uA680-\uA69B\uA722-\uA76F\uA771-\uA787\uA78B-\uA78E\uAB70-\uABBF\uFB00-\uFB06` +
		`\uFB13-\uFB17\uFF21-\uFF3A\uFF41-\uFF5A\x{10400}-\x{1044F}\x{104B0}-\x{104D3}\x{104D8}-\x{104FB}\x{10C80}-\x{10CB2}` +
		`\x{10CC0}-\x{10CF2}\x{118A0}-\x{118DF}\x{1E900}-\x{1E943}`
)

// namedRule is a pre-tokenizer and its names, with spaces between.
type namedRule struct {
	names  string
	traits trait
	stages []stage
}

// namedRules are llama.cpp's rules as they behave there, which is not always as
// their makers wrote them. A name that build 9222 knows has that build's rule.
func namedRules() []namedRule {
	steps := func(stages ...stage) []stage { return stages }
	var (
		digit, upToThree = isolate(numbers(1)), isolate(numbers(3))
		gpt2, lines      = isolate(gpt2Words), isolate(newlines)
		llama3, qwen2    = isolate(words(letter, 3)), isolate(words(letter, 1))
		kana, deepSeek   = isolate(kanaAndHan), isolate(deepSeekWords)
		grouped          = threes(numbers(1), false)
		bloom            = matching(` ?[^(\s|.,!?\u2026\u3002\uFF0C\u3001\u0964\u06D4\u060C)]+`)
		lineEnd, eastern = matching(`[\r\n]`), matching(`[\u0800-\u9FA5\uAC00-\uD7FF]+`)
		tekken           = reCasedWord + `|` + reCapitals + `|`
		slashes          = `|` + reSigns + `[\r\n/]*|` + reSpace
		breaks           = `|` + reSigns + `[\r\n]*|` + reSpace
		gpt4o            = matching(reCasedWord + reContraction + `?|` + reCapitals + reContraction + `?|\p{N}{1,3}` + slashes)
	)
	return []namedRule{
		{"llama3 llama-v3 llama-bpe falcon3 falcon-h1 lfm2 pixtral midm-2.0 jina-v5-nano", startsAtSpace | ignoreMerges | addsBOS, steps(llama3)},
		{"dbrx smaug-bpe glm4 chatglm-bpe", startsAtSpace, steps(llama3)},
		{"glm5", startsAtSpace | ignoreMerges, steps(llama3)},
		{"qwen2 deepseek-r1-qwen stablelm2 hunyuan kormo megrez f2llmv2 solar-open grok-2 bailingmoe bailingmoe2 llada-moe domyn-edge", startsAtSpace, steps(qwen2)},
		{"qwen35", startsAtSpace, steps(isolate(words(letter|mark, 1)))},
		{"gpt-4o llama4 minimax-m2 kanana2", startsAtSpace, steps(isolate(casedWords(true, 3)))},
		{"tekken", startsAtSpace | ignoreMerges | addsBOS, steps(isolate(casedWords(false, 1)))},
		{"deepseek-v3 hunyuan-dense joyai-llm hy_v4", startsAtSpace, steps(upToThree, kana, deepSeek)},
		{"gpt-2 phi-2 mpt olmo exaone4 gigachat a.x-4.0 mellum modern-bert roberta-bpe jais trillion granite-docling jina-es jina-de jina-v1-en", startsAtSpace, steps(gpt2)},
		{"jina-v2-es jina-v2-de jina-v2-code", startsAtSpace | maskStrips, steps(gpt2)},
		{"smollm starcoder refact command-r exaone codeshell minerva-7b mellum2", startsAtSpace, steps(digit, gpt2)},
		{"default", startsAtSpace, steps(isolate(operators), gpt2, isolate(allNumbers), isolate(threeDigits))},
		{"falcon", 0, steps(matching("[\\p{P}$+<=>^~|`]+"), gpt2, isolate(threeDigits))},
		{"poro-chat bloom gpt3-finnish", 0, steps(bloom)},
		{"viking", 0, steps(bloom, digit)},
		{"deepseek-llm", 0, steps(lineEnd, matching(`\s?[`+reCased+`]+`), matching(`\s?[!-/:-~\uFF01-\uFF0F\uFF1A-\uFF5E\u2018-\u201F\u3001\u3002]+`),
			cutAt(lastSpace, isolated, false), eastern, isolate(allNumbers))},
		{"deepseek-coder", 0, steps(lineEnd, matching(`\s?\p{L}+`), matching(`\s?\p{P}+`), eastern, digit)},
		{"kimi-k2", noMerges, steps(matching(`[` + reHan + `]+|` + reLead + `[\p{L}-[` + reHan + `]]+` + reContraction + `?|\p{N}{1,3}` + breaks))},
		{"seed-coder", 0, steps(matching(reContraction + `|` + reLead + `\p{L}+|\p{N}|` + reSigns + `|` + reSpace))},
		{"jais-2", 0, steps(matching(reContraction + `|` + reLead + `\p{L}+|\p{N}{1,3}|` + reSigns + `[\r\n]*|\s*[\r\n]+|` +
			`(?:\s{512}|\s{256}|\s{128}|\s{64}|\s{32}|\s{16}|\s{8}|\s{4}|\s{1,2})(?!\S)|\s`))},
		{"exaone-moe", 0, steps(matching(reContraction + `|` + reLead + `\p{L}[\p{L}\p{M}]*(?: \p{L}[\p{L}\p{M}]*)*|\p{N}|` + reSigns + `[\r\n/]?|` + reSpace))},
		{"youtu", ignoreMerges, steps(
			matching(`[\uAC00-\uD7A3\u3131-\u318E]+|[\uFF01\u2026\u201C\u201D\u2018\u2019\u2014\uFF1A\uFF1B\uFF0C\u3001-\u303F\uFE30-\uFE4F]+|[\u3105-\u312F]+|[`+reKanaOrHan+`]+`),
			matching(reMarkedWord+`|\p{N}`+slashes))},
		{"tiny_aya cohere2moe", 0, steps(grouped, matching(reMarkedWord+`|\p{N}{1,3}`+slashes))},
		{"afmoe", 0, steps(grouped,
			matching(`[\u0E40-\u0EFF\u1000-\u109F\u1100-\u11FF\u1780-\u17FF\u2F00-\u2FDF\u3040-\u30FF\u3400-\u4DBF\u4E00-\uFAFF\uFF65-\uFF9F]+`), deepSeek)},
		{"superbpe", 0, steps(isolate(allNumbers), threes(asciiDigit, true))},
		{"chameleon", addsBOS, steps(matching(`<sentinel:[0-9]+>`), matching(`IMGIMG[A-I]{1,4}Z`), matching(`[\t\n]|    |  `), digit,
			matching("[\\p{P}!-/:-@\\[-`{-~]"), gpt2)},
		{"gemma4", characters | marksSpaces | wholeNewlines | alwaysBOS, steps(lines)},
		{"sarvam-moe domyn-small", characters | marksSpaces, steps(lines)},

		// Build 9222 knows none of the rest.
		{"talkie", 0, steps(gpt4o)},
		{"inkling2 granite-embed-multi-97m", ignoreMerges, steps(gpt4o)},
		{"granite-embed-multi-311m", characters | marksSpaces | wholeNewlines | alwaysBOS, steps(lines)},
		{"tekken-num3", ignoreMerges | addsBOS, steps(matching(tekken+`\p{N}+`+slashes), grouped)},
		{"nemotron-3.5-embed", ignoreMerges | addsBOS, steps(plainly(strings.NewReplacer("[\u200c", "[", "<\u200c", "<").Replace), matching(tekken+`\p{N}`+slashes))},
		{"laguna", 0, steps(lines, qwen2)},
		{"minicpm5", ignoreMerges, steps(upToThree, llama3)},
		{"k2-horizon", 0, steps(matching(reContraction + `|` + reLead + `[\p{L}\p{M}\u200C\u200D]+|\p{N}{1,3}` + breaks))},
		{"ufakzeka", 0, steps(matching(reLead + `\p{L}+|\p{N}` + breaks))},
		{"flint", 0, steps(upToThree, kana, matching(reMarkedWord+`| ?[\p{P}\p{S}]+[\r\n]*|`+reSpace))},
		{"spark2_5", 0, steps(upToThree, kana,
			matching("[!-/:-@\\[-`{-~][A-Za-z]+|"+`[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+|[\r\n]|\s+(?!\S)|\s+`), digit)},
		{"raon", 0, steps(plainly(norm.NFC.String),
			matching(` ?[`+reKanaOrHan+`]+|(?> ?[\p{L}-[`+reKanaOrHan+`]](?:[\p{L}-[`+reKanaOrHan+`]]+|\p{M}+)*)+|\p{N}+`+slashes), grouped)},
		{"zonos3", 0, steps(matching(`\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)`))},
		{"whitespace", characters, steps(matching(`\S+`))},
		{"soprano", characters | wholeUnknown, steps(plainly(lowerCase), rewrite(replacing(spaces, " ")), digit, matching(`\s+|[\p{L}\p{N}_]+|[^\p{L}\p{N}_\s]+`))},
		{"mmbert", characters | marksSpaces | wholeNewlines, steps(lines, rewrite(markLine), cutAt(literal(spaceMark), mergedWithNext, false))},
	}
}

func findPreTokenizer(name string) (preTokenizer, bool) {
	for _, rule := range namedRules() {
		if slices.Contains(strings.Fields(rule.names), name) {
			return preTokenizer{rule.stages, rule.traits}, true
		}
	}
	return preTokenizer{}, false
}

// plainly is a stage that normalizes a prompt.
func plainly(normalize func(string) string) stage { return rewrite(ofPrompts(normalize)) }

// markLine starts a prompt's line with the mark of a space.
func markLine(w *walk, line string) string {
	if w.generated || line[0] == '\n' || strings.HasPrefix(line, spaceMark) {
		return line
	}
	return spaceMark + line
}

// spaces finds \s+.
func spaces(w *walk, text string, found func(start, end int)) {
	pattern(func(t *classTable, s string) int { return t.skip(s, 0, space) }).finder(w, text, found)
}
