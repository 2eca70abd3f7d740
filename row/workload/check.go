package workload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/prose"
)

// CheckGenerator is the version of the generated checks. It changes whenever the bytes of any of them do.
const CheckGenerator = "checks/v1"

// Check names a generated task that is scored exactly.
type Check string

// The checks.
const (
	// CheckRecall hides a number in a long text, and asks for it.
	CheckRecall Check = "recall"
	// CheckTools offers tools, and asks for something that one of them does, or none.
	CheckTools Check = "tools"
)

// The kinds of a check's items.
const (
	KindCode Kind = "code" // Read by [ReadCodes].
	KindCall Kind = "call" // Read by [ReadCalls].
)

// CheckItem is one item of a check.
type CheckItem struct {
	// ID is the part of the check that it belongs to, a slash, and its place there.
	ID string
	// Prompt is what is asked.
	Prompt Prompt
	// Answer is what [ReadCodes] or [ReadCalls] gives for a right reply.
	Answer string
}

// Recall returns two items for each depth, at each of five positions: a plain
// needle, and one among three that look alike. The salt changes the text and the numbers.
func Recall(depths []int, salt string) []CheckItem {
	var items []CheckItem
	for _, depth := range slices.Sorted(slices.Values(depths)) {
		for _, kind := range []string{"plain", "look-alike"} {
			for _, percent := range []int{0, 25, 50, 75, 100} {
				item := needle(CheckGenerator+"\x00"+salt, len(items), depth, percent, kind != "plain")
				item.ID = fmt.Sprintf("%d %s/%d%%", depth, kind, percent)
				items = append(items, item)
			}
		}
	}
	return items
}

func needle(series string, n, depth, percent int, decoys bool) CheckItem {
	const needleTokens, questionTokens = 16, 18
	random, count := prose.NewRandom(fmt.Sprint(series, "\x00", n)), 1
	if decoys {
		count = 4
	}
	sentences := strings.SplitAfter(prose.Passage(series, n, min(depth, MaxDepth)-count*needleTokens-questionTokens), ".")
	var item CheckItem
	var question string
	for i, thing := range draw(random, strings.Fields(goods), count) {
		name, code, at := "the secret code", fmt.Sprint(100_000+random.Below(900_000)), random.Below(101)
		if decoys {
			name += " of the " + thing
		}
		if i == 0 {
			item.Answer, at, question = code, percent, "\n\nWhat is "+name+"? Reply with its six digits only."
		}
		// The title stays first, and the last piece follows the last full stop.
		sentences[(len(sentences)-2)*at/100] += " Note that " + name + " is " + code + "."
	}
	item.Prompt = Prompt{Depth: depth, Repeat: n, Messages: fromUser(strings.Join(sentences, "") + question)}
	return item
}

// ReadCodes gives the different numbers of four digits or more in a reply. To list every code is thus no right answer.
func ReadCodes(reply string) string {
	numbers := strings.FieldsFunc(strings.ReplaceAll(reply, ",", ""), func(r rune) bool { return r < '0' || r > '9' })
	numbers = slices.DeleteFunc(numbers, func(n string) bool { return len(n) < 4 || len(n) > 12 })
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	return strings.Join(numbers[:min(len(numbers), 8)], " ")
}
