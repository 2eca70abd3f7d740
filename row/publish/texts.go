package publish

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/row"
)

const leftOut = "[left out with the texts]"

// checkTexts refuses prompts and outputs that hold a private value. Changing
// them is no way out: their digests and counts are the evidence.
func (r *redactor) checkTexts(journal row.Journal) error {
	for _, e := range journal {
		if e.Text == nil {
			continue
		}
		for _, s := range r.find(e.Text.Body, true) {
			if s.kind == kindUser && isGeneric(s.key) {
				continue
			}
			what := fmt.Sprintf("the %s %q", s.kind.name, shown(s.kind, e.Text.Body[s.from:s.to]))
			return fmt.Errorf("%w: the prompt or output %s holds %s, and texts are kept whole or not at all; leave them out with --no-texts", ErrPrivate, e.Text.SHA256.Short(), what)
		}
	}
	return nil
}

// withoutTexts removes the prompts and outputs, and what else could spell them.
// Of each it keeps what the rules read: the number of ids, and an option's letter.
func withoutTexts(journal row.Journal) row.Journal {
	for i := range journal {
		e := &journal[i]
		e.Text = nil
		if q := e.Request; q != nil {
			clear(q.TokenIDs)
			if q.Choice != nil {
				for i, l := range q.Choice.Letters {
					q.Choice.Letters[i].Token = bareLetter(l.Token)
				}
			}
			if q.Error != "" {
				q.Error = "the request failed " + leftOut
			}
		}
		if e.Imported != nil {
			e.Imported.Claims = slices.DeleteFunc(e.Imported.Claims, func(c row.ImportedClaim) bool {
				var number *float64
				return json.Unmarshal(c.Value, &number) != nil
			})
		}
	}
	return journal
}

// bareLetter gives the option that a token stands for, and nothing else of it.
func bareLetter(token string) string {
	if letter := strings.Trim(token, " \t\r\n*_([)].:"); len(letter) == 1 {
		return letter
	}
	return ""
}

// quotes is a set of pieces of texts, by which to tell a message that quotes one.
type quotes map[string]bool

// Any quotation of quoteBytes+quoteStride-1 bytes holds a whole piece.
const quoteBytes, quoteStride = 24, 8

func quotesOf(journal row.Journal) quotes {
	q := quotes{}
	for _, text := range journal.Texts() {
		for at := 0; at+quoteBytes <= len(text); at += quoteStride {
			if piece := text[at : at+quoteBytes]; strings.Trim(piece, piece[:1]) != "" {
				q[piece] = true
			}
		}
	}
	return q
}

func (q quotes) in(text string) bool {
	for at := 0; len(q) > 0 && at+quoteBytes <= len(text); at++ {
		if q[text[at:at+quoteBytes]] {
			return true
		}
	}
	return false
}
