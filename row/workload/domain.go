package workload

import (
	"fmt"
	"strings"

	"github.com/benchrow/benchrow/internal/prose"
)

// Domain names a kind of text that people ask for. Speculation gains far more on some than on others.
type Domain string

// The domains.
const (
	DomainCode       Domain = "code"       // New code, from a description.
	DomainProse      Domain = "prose"      // An explanation, a letter or a story.
	DomainEditing    Domain = "editing"    // A file of code, returned whole with a small change.
	DomainExtraction Domain = "extraction" // Facts from a text, as JSON.
)

// Domains lists the domains.
func Domains() []Domain { return []Domain{DomainCode, DomainProse, DomainEditing, DomainExtraction} }

// DomainPrompts is how many prompts of a domain ask for different things.
const DomainPrompts = 48

// Prompt returns prompt number n, from 0, of a domain. Its reply is meant to end naturally. The salt changes
// only the number with which it opens, which keeps it out of a prompt cache, so that all rows do like work.
func (d Domain) Prompt(n int, salt string) Prompt {
	const generator = "domains/v1\x00"
	pick := func(lines string, at int) string {
		list := strings.Split(lines, "\n")
		return list[at%len(list)]
	}
	random := prose.NewRandom(fmt.Sprint(generator, d, n))
	// Twelve subjects meet four forms.
	subject, form := n%12, n+n/12
	var text string
	switch d {
	case DomainCode:
		text = fmt.Sprintf("Write a %s function that %s. Add a short comment and two examples of its use.", pick(languages, form), pick(programs, subject))
	case DomainProse:
		text = fmt.Sprintf(pick(proseForms, form), pick(topics, subject)) + " Use about 150 words."
	case DomainEditing:
		text = edit(random, pick(edits, form))
	case DomainExtraction:
		text = extraction(random)
	}
	number := (prose.NewRandom(generator+string(d)+salt).Below(90_000)+n*7919)%90_000 + 10_000
	return Prompt{Name: fmt.Sprintf("%s-%d", d, n+1), Group: string(d), Repeat: n, Messages: fromUser(fmt.Sprintf("Request %d. %s", number, text))}
}

const (
	languages = "Python\nJavaScript\nGo\nRust"
	programs  = `merges overlapping intervals of whole numbers
counts the words in a text and returns the five commonest
turns a number of seconds into hours, minutes and seconds
checks whether the brackets in a string are balanced
finds the shortest path through a grid with walls
converts a Roman numeral to a number
removes the duplicates from a list and keeps its order
wraps a paragraph to a given line width
multiplies two matrices and rejects wrong shapes
splits a line of comma-separated values that may be quoted
gives the median of a list without changing the list
compresses a string by counting runs of equal letters`

	proseForms = `Explain %s to a curious child.
Write a short magazine article about %s.
Write a letter to a friend in which you describe %s.
Tell a short story in which someone learns about %s.`
	topics = `why the sea has tides
how bread rises
how birds find their way south
what a lighthouse keeper did all day
why old maps are wrong
how a river carves a valley
how bees choose a new home
why iron rusts
how a violin is made
what happens in a forest after a fire
how cities got clean water
why we forget our dreams`

	edits = `Rename the parameter items to records everywhere.
Add a one-line docstring to each function.
Add type hints to each function.
Rename the variable result to found everywhere.`

	// NAME and FIELD stand for a noun and one of its numbers, and LIMIT for a constant.
	functions = `def total_FIELD(items):
    result = 0
    for NAME in items:
        result += NAME["FIELD"]
    return result

def NAMEs_above(items, limit=LIMIT):
    result = []
    for NAME in items:
        if NAME["FIELD"] > limit:
            result.append(NAME)
    return result

def largest_NAME(items):
    if not items:
        raise ValueError("there is no NAME")
    result = max(items, key=lambda NAME: NAME["FIELD"])
    return result["label"]

def index_by_FIELD(items):
    result = {}
    for NAME in items:
        result.setdefault(NAME["FIELD"] // LIMIT, []).append(NAME)
    return result

def describe_NAMEs(items):
    result = [f"{NAME['label']}: {NAME['FIELD']}" for NAME in items[:LIMIT]]
    return ", ".join(sorted(result))

def scale_FIELD(items, factor):
    result = [dict(NAME) for NAME in items]
    for NAME in result:
        NAME["FIELD"] = min(NAME["FIELD"] * factor, LIMIT)
    return result`

	goods    = "barrel lamp ladder kettle blanket basket mirror saddle candle hammer carpet bucket"
	measures = "weight price width stock age volume rating depth"
	towns    = "Ashford Brindle Corwick Dunmere Eastvale Farrow Glenby Harlow Ivesham Kelder"
	months   = "January February March April May June July August September October November December"
)

// draw takes n different items of a list.
func draw(random *prose.Random, list []string, n int) []string {
	for i := range n {
		other := i + random.Below(len(list)-i)
		list[i], list[other] = list[other], list[i]
	}
	return list[:n]
}

func anyOf(random *prose.Random, words string) string {
	return draw(random, strings.Fields(words), 1)[0]
}

func edit(random *prose.Random, change string) string {
	var file []string
	for _, f := range draw(random, strings.Split(functions, "\n\n"), 3) {
		file = append(file, strings.NewReplacer("NAME", anyOf(random, goods), "FIELD", anyOf(random, measures), "LIMIT", fmt.Sprint(10+random.Below(90))).Replace(f))
	}
	return "Here is a Python file.\n\n```python\n" + strings.Join(file, "\n\n") + "\n```\n\n" + change + " Reply with the whole file, and nothing else."
}

func extraction(random *prose.Random) string {
	sentences := []string{
		"On %[1]s a shop in %[2]s ordered %[3]d %[4]ss.",
		"The depot sent %[3]d %[4]ss to %[2]s on %[1]s, after some delay.",
		"A buyer from %[2]s, who called on %[1]s, asked for %[3]d %[4]ss.",
		"There was also a delivery of %[3]d %[4]ss, bound for %[2]s and dated %[1]s.",
	}
	var notes []string
	for i, sentence := range draw(random, sentences, len(sentences)) {
		notes = append(notes, fmt.Sprintf(sentence, fmt.Sprint(1+random.Below(28), " ", anyOf(random, months)), anyOf(random, towns), 2+i+random.Below(300), anyOf(random, goods)))
	}
	return "Here are a clerk's notes.\n\n" + strings.Join(notes, " ") + "\n\nList the four orders as a JSON array of objects with the keys date, town, item and quantity."
}
