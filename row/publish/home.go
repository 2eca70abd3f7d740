package publish

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file finds a user's name in the path of a home folder. On Windows, and
// so under WSL, that is often a person's full name.

const (
	nameLetter = `(?:[\pL\pM\pN_]|%[89A-Fa-f][0-9A-Fa-f]|\\u(?:00[c-fC-F]|0[1-9a-fA-F][0-9a-fA-F])[0-9a-fA-F])`
	apostrophe = `(?:'\\+''|['’]|%27|\\u0027)`
	nameWord   = nameLetter + `+(?:[.@-]+` + nameLetter + `+|` + apostrophe + nameLetter + `{2,})*`
	nameSpace  = `(?:\\* |%20|\x{a0})`
	// anyWords is whatever may follow the first word of a folder's name.
	anyWords = `(?:[.,]?` + nameSpace + `{1,2}(?:[&-]` + nameSpace + `)?\\*\(?` + nameWord + `(?:\\*\))?){1,7}`
)

var (
	homeShape = regexp.MustCompile(`(?:` + slash + `(?:home|Users|run/media)` + slash + `|(?i:(?:\b[a-z]:|/[a-z])` + slash + `users)` + slash + `|/pytest-of-)(` + nameWord + `)`)
	// closedName is the rest of a name that a separator, a quote or the end of the text closes.
	closedName = regexp.MustCompile(`^(` + anyWords + `)\.?(\\*/|%2[Ff]|~1|\\*["']|\\|%5[Cc]|$)`)
	// properName is the rest of one that runs into a sentence.
	properName = regexp.MustCompile(`^(?:` + nameSpace + `(?:(?:van|von|de[lnr]?|d[aiou]|l[ae]|bin|al|ter)` + nameSpace + `){0,2}\p{Lu}\p{Ll}*` + apostrophe + `?(?:` + nameWord + `)?)+`)
	nameParts  = regexp.MustCompile(nameSpace + `|[(),]`)
)

func readHome(r *redactor, line string, m []int) []span {
	path, first, rest := line[m[0]:m[2]], line[m[2]:m[3]], line[m[3]:min(m[3]+256, len(line))]
	more := properName.FindString(rest)
	if c := closedName.FindStringSubmatch(rest); c != nil {
		closes := true
		switch lower(c[2]) {
		case `\`, "%5c": // after slashes it opens an escape
			closes = strings.Contains(lower(path), lower(c[2]))
		case "": // only where the path is a whole value
			closes = !strings.Contains(line[:m[0]], " ")
		}
		// A login has no spaces, so after one it is the sentence that goes on.
		login := isGeneric(lower(first)) || (r.knows(user(first)) && !strings.Contains(lower(path), "users"))
		if closes && (more != "" || !login) {
			more = c[1]
		}
	}
	return []span{{m[2], m[3] + len(more), user(first + more)}}
}

// namesIn lists the words of a name of several that can stand for the person: the first, and those with a capital.
func namesIn(name string) (names []string) {
	if words := nameParts.Split(name, -1); len(words) > 1 {
		for i, word := range words {
			if initial, _ := utf8.DecodeRuneInString(word); i == 0 || unicode.IsUpper(initial) {
				names = append(names, word)
			}
		}
	}
	return names
}
