package tokenize

// Recount is what a vocabulary says of a generated text.
type Recount struct {
	// Tokens is the length of the text's canonical encoding. A model may have
	// spelt the same text with more tokens or with fewer.
	Tokens int `json:"tokens"`
	// Fewest is the fewest pieces of the vocabulary that can spell the text.
	Fewest int `json:"fewest_tokens"`
	// Bytes is the length of the text in bytes.
	Bytes int `json:"text_bytes"`
}

// Recount observes the text that a model generated. Such text continues a
// prompt, so unlike Count it adds no SentencePiece space prefix and strips no
// whitespace after special tokens.
func (t *Tokenizer) Recount(text string) Recount {
	fewest := t.spelling().fewest(text)
	if t.spellsOnly {
		return Recount{Tokens: fewest, Fewest: fewest, Bytes: len(text)}
	}
	return Recount{Tokens: len(t.Encode(text, Options{Generated: true})), Fewest: fewest, Bytes: len(text)}
}
