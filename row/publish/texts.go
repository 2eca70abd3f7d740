package publish

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row"
)

const leftOut = "[left out with the texts]"

// checkTexts refuses prompts and outputs that hold a private value. Changing
// them is no way out: their digests and counts are the evidence.
func (r *redactor) checkTexts(journal row.Journal) error {
	for _, e := range journal {
		var body, where string
		switch {
		case e.Text != nil:
			body, where = e.Text.Body, "the prompt or output "+e.Text.SHA256.Short()
		case e.Plan != nil:
			var keys []string
			eachValued(e.Plan, func(item *row.Item) { keys = append(keys, item.Accepted()...) })
			body, where = strings.Join(keys, "\n"), "the answer key of a task"
		default:
			continue
		}
		for _, s := range r.find(body, true) {
			if s.kind == kindUser && isGeneric(s.key) {
				continue
			}
			what := fmt.Sprintf("the %s %q", s.kind.name, shown(s.kind, body[s.from:s.to]))
			return fmt.Errorf("%w: %s holds %s, and texts are kept whole or not at all; leave them out with --no-texts", ErrPrivate, where, what)
		}
	}
	return nil
}

// eachValued visits the items that a number or a text answers.
func eachValued(plan *row.Plan, visit func(*row.Item)) {
	for _, task := range plan.Tasks {
		for i := range task.Items {
			if task.Items[i].Kind != "" {
				visit(&task.Items[i])
			}
		}
	}
}

// digests puts a digest in the place of each line, so that equal answers stay equal. One that is a digest already stays.
func digests(answers string) string {
	const mark = "SHA256:" // no answer has capitals
	var list []string
	for line := range strings.Lines(answers) {
		if line = strings.TrimSuffix(line, "\n"); !strings.HasPrefix(line, mark) {
			line = mark + identity.Sum([]byte(line)).String()[:16]
		}
		list = append(list, line)
	}
	return strings.Join(list, "\n")
}

// withoutTexts removes the prompts and outputs, and what else could spell them.
// Of each it keeps what the rules read: the number of ids, an option's letter, and which answers are equal.
func withoutTexts(journal row.Journal) row.Journal {
	for i := range journal {
		e := &journal[i]
		e.Text = nil
		if e.Plan != nil {
			eachValued(e.Plan, func(item *row.Item) { item.Answer, item.Aliases = digests(item.Answer), digests(item.Aliases) })
		}
		if q := e.Request; q != nil {
			clear(q.TokenIDs)
			if q.Choice != nil {
				q.Choice.Value, q.Choice.Calls = digests(q.Choice.Value), nil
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
