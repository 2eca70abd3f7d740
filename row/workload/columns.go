package workload

import (
	"strconv"
	"strings"
)

// purpose is what a column of a table, or a key of an object, is for.
type purpose int

const (
	forNothing purpose = iota
	forID
	forPassage
	forQuestion
	forOptions // all of them
	forOption  // one of them
	forAnswer
	forInput  // text after the question
	forWrong  // options beside an answer that is the right one's text
	forScores // options with a score each
	forIgnoring

	// Only prompts have these.
	forSystem
	forMessages
	forTurns // a conversation, of which the first question is asked
	forBody
	forName
	forGroup
	forDepth
	forMaxTokens
)

// String names the parts that hold text.
func (p purpose) String() string {
	return map[purpose]string{forPassage: "passage", forQuestion: "question", forInput: "input"}[p]
}

type column struct {
	purpose purpose
	// weak marks a name with other common uses, which yields to a plainer one.
	weak bool
	// spelling is set where the name says how the answer is written.
	spelling spelling
	// position orders the options: a letter's place from 0, or the number as written.
	position int
	numbered bool
	// named is set if fields or a layout gave the purpose, and displaced if they gave it to another column instead.
	named, displaced bool
}

func promptColumnOf(name string) column {
	switch key := foldKey(name); key {
	case "prompt", "messages", "system", "name", "id", "group", "depth", "input", "passage":
		return parts[key]
	case "context":
		return column{purpose: forPassage}
	case "body":
		return column{purpose: forBody}
	case "maxtokens":
		return column{purpose: forMaxTokens}
	}
	return column{}
}

func columnOf(name string) column {
	key := foldKey(name)
	switch key {
	case "id", "qid", "questionid", "itemid":
		return column{purpose: forID}
	case "passage", "context":
		return column{purpose: forPassage}
	case "question", "questions", "questiontext", "prompt", "stem", "query", "q", "text", "input":
		return column{purpose: forQuestion}
	case "choices", "options":
		return column{purpose: forOptions}
	case "answer", "correct", "correctanswer", "correctoption", "correctchoice", "rightanswer", "answerkey":
		return column{purpose: forAnswer}
	case "label", "target", "gold", "key", "expected", "solution", "answerindex", "answeridx", "correctindex":
		return column{purpose: forAnswer, weak: true}
	case "answerletter":
		return column{purpose: forAnswer, spelling: byLetter}
	case "answertext":
		return column{purpose: forAnswer, spelling: byText}
	case "answerfrom0":
		return column{purpose: forAnswer, spelling: fromZero}
	case "answerfrom1":
		return column{purpose: forAnswer, spelling: fromOne}
	}
	for _, prefix := range []string{"", "option", "choice", "answer", "opt"} {
		rest, ok := strings.CutPrefix(key, prefix)
		if !ok {
			continue
		}
		// Not up to Z: "q" is the question, and "answers" no nineteenth option.
		if len(rest) == 1 && rest[0] >= 'a' && rest[0] <= 'p' {
			return column{purpose: forOption, position: int(rest[0] - 'a')}
		}
		if n, err := strconv.Atoi(rest); err == nil && n <= maxOptions {
			return column{purpose: forOption, position: n, numbered: true}
		}
	}
	return column{}
}
