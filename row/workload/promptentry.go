package workload

import (
	"cmp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/textfile"
)

// promptReader reads the entries of one file, which may be of different kinds.
type promptReader struct {
	fields  Fields
	*roles                    // of the last entry
	remarks map[string]remark // on its unused keys
}

func (f *promptReader) read(entry *jsontree.Value) (Prompt, error) {
	switch entry.Kind {
	case jsontree.String:
		return Prompt{Messages: fromUser(entry.Text)}, nil
	case jsontree.Array:
		messages, err := readMessages(entry, false)
		return Prompt{Messages: messages}, err
	case jsontree.Object:
	default:
		return Prompt{}, textfile.Errorf(entry.Line, `found %s where a prompt should be; write text in quotes, or {"prompt": ...}`, entry.Describe())
	}
	keys, err := keysOf(entry)
	if err != nil {
		return Prompt{}, err
	}
	if f.roles == nil || !slices.Equal(keys, f.keys) {
		f.roles, f.remarks = promptFormat.resolve(keys, f.fields), map[string]remark{}
	}
	named := f.claimed[forQuestion] || f.claimed[forTurns] || f.claimed[forMessages]
	switch {
	case named:
	case member(entry, "role") != nil:
		return Prompt{}, textfile.Errorf(entry.Line, "a message outside a chat; put the messages of each prompt in brackets, [...]")
	case slices.ContainsFunc(entry.Items, func(v *jsontree.Value) bool { return isRequestKey(v.Key) && f.of(v.Key).purpose == forNothing }) && !f.stated[forIgnoring]:
		return readBody(entry)
	}
	r, err := f.sortValues(entry)
	if err = cmp.Or(f.check(), err); err != nil {
		return Prompt{}, err
	}
	p, err := f.content(r)
	if err != nil {
		return p, err
	}
	if p.Name, err = label(cmp.Or(r.first(forName), r.first(forID))); err != nil {
		return p, err
	}
	if p.Group, err = label(r.first(forGroup)); err != nil {
		return p, err
	}
	if v := r.first(forDepth); !isEmpty(v) {
		if p.Depth, err = count(v); err != nil {
			return p, err
		}
	}
	if v := r.first(forMaxTokens); !isEmpty(v) {
		if p.MaxTokens, err = count(v); err != nil {
			return p, err
		}
	}
	return p, f.checkOthers(r)
}

func (f *promptReader) sortValues(entry *jsontree.Value) (record, error) {
	r := record{line: entry.Line, values: map[purpose][]*jsontree.Value{}}
	for _, v := range f.members(entry) {
		c := f.of(v.Key)
		switch old := r.first(c.purpose); {
		case v.Kind == jsontree.Null:
			continue
		case old != nil && c.purpose != forNothing && foldKey(old.Key) == foldKey(v.Key):
			return r, jsontree.Repeated(v.Key, v.Line, old.Line)
		case c.purpose == forNothing:
			if _, seen := f.remarks[v.Key]; seen {
				break
			}
			name, likely := textfile.Nearest(v.Key, []string{"prompt", "messages", "system", "depth", "max_tokens"})
			if likely && member(entry, name) == nil && !f.claimed[parts[name].purpose] && !f.stated[forIgnoring] {
				return r, misspelt(v, name)
			}
			if f.remarks[v.Key] = remarkOf(v.Key, c); f.stated[forIgnoring] || nameIn(promptNoteWords, v.Key) {
				f.remarks[v.Key] = noteName
			}
		}
		r.values[c.purpose] = append(r.values[c.purpose], v)
	}
	r.inOrder(f.roles)
	return r, nil
}

// promptNoteWords name what prompt sets carry beside a prompt.
var promptNoteWords = strings.Fields("answer reference expected target gold label description purpose chosen rejected kwarg")

// checkOthers refuses an unused value that may be part of the prompt.
func (f *promptReader) checkOthers(r record) error {
	for _, v := range r.values[forNothing] {
		if f.remarks[v.Key].excuses(v) || isEmpty(v) {
			continue
		}
		option := columnOf(v.Key)
		if c := f.of(v.Key); (mayBeAsked(v, c) || option.purpose == forOption && option.position == 1) && (c.displaced || !f.stated[forPassage] && !f.stated[forInput]) {
			return f.refuse(v.Line, "%s would not be sent; put it before the prompt with %s, after it with %s, or leave it out with %s",
				textfile.Quote(v.Key), flag("passage", v.Key), flag("input", v.Key), flag("ignore", v.Key))
		}
	}
	return nil
}

func (f *promptReader) content(r record) (p Prompt, err error) {
	text, messages, turns, body, system := r.first(forQuestion), r.first(forMessages), r.first(forTurns), r.first(forBody), r.first(forSystem)
	switch {
	case f.claimed[forTurns]:
		text, messages = nil, nil
	case f.claimed[forQuestion]:
		messages = nil
	case f.claimed[forMessages]:
		text = nil
	}
	if body != nil && body.Kind == jsontree.String && cmp.Or(text, messages, turns) != nil {
		r.values[forNothing], body = append(r.values[forNothing], body), nil // an article's, say
	}
	switch {
	case body != nil && cmp.Or(text, messages, system, r.first(forMaxTokens)) != nil:
		return p, textfile.Errorf(r.line, `a "body" is sent as it stands, so only "name", "group" and "depth" can go beside it; move the rest inside`)
	case body != nil:
		p, err = readBody(body)
	case turns != nil:
		p.Messages, err = firstTurn(turns)
	case (text == nil) == (messages == nil):
		return p, f.refuse(r.line, `an entry needs exactly one of "prompt", "messages" and "body"; say which key holds the text, with --fields prompt=KEY`)
	case text != nil && !isChat(text):
		joined, err := joinTexts(slices.Concat(r.values[forPassage], r.values[forQuestion], r.values[forInput]))
		if p.Messages = fromUser(joined); err != nil {
			return p, err
		}
		r.values[forPassage], r.values[forInput] = nil, nil
	default:
		p.Messages, err = readMessages(cmp.Or(messages, text), false)
	}
	for _, v := range slices.Concat(r.values[forPassage], r.values[forInput]) {
		if !isEmpty(v) && !f.stated[forIgnoring] {
			return p, f.refuse(v.Line, "%s has no place in a chat; move it into a message, or leave it out with %s", textfile.Quote(v.Key), flag("ignore", v.Key))
		}
	}
	if system != nil && system.Kind != jsontree.String {
		return p, mustBe(system, "text in quotes")
	}
	if system != nil && system.Text != "" {
		p.Messages = slices.Insert(p.Messages, 0, Message{roleSystem, system.Text})
	}
	return p, err
}

// joinTexts puts a blank line between the texts that are not empty.
func joinTexts(values []*jsontree.Value) (string, error) {
	var texts []string
	for _, v := range values {
		switch {
		case isEmpty(v):
		case v.Kind == jsontree.String:
			texts = append(texts, v.Text)
		case v.Kind == jsontree.Array && len(values) > 1:
			text, err := joinTexts(v.Items)
			if texts = append(texts, text); err != nil {
				return "", mustBe(v, "text in quotes")
			}
		default:
			return "", mustBe(v, "text in quotes")
		}
	}
	return strings.Join(texts, "\n\n"), nil
}

// firstTurn takes a conversation's first question, after any system message. The later ones answer replies that this model did not give.
func firstTurn(turns *jsontree.Value) (messages []Message, err error) {
	for _, turn := range turns.Items {
		role, content := roleUser, turn
		if turn.Kind == jsontree.Object {
			if who := cmp.Or(member(turn, "from"), member(turn, "role")); who != nil {
				role = strings.ToLower(who.Text)
			}
			content = cmp.Or(member(turn, "value"), member(turn, "content"))
		}
		text, err := contentText(content)
		switch {
		case err != nil:
			return nil, err
		case role == roleSystem:
			messages = append(messages, Message{roleSystem, text})
		case role == roleUser || role == "human":
			return append(messages, Message{roleUser, text}), nil
		}
	}
	return nil, textfile.Errorf(turns.Line, "%s is no list with a turn of the user's; remove the entry", textfile.Quote(turns.Key))
}
