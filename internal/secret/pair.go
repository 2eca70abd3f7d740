package secret

import (
	"regexp"
	"strings"
)

// A Pair is NAME=value or one of its kin, in a line of free text.
type Pair struct {
	// Name has a "?" before it if it is a parameter of a URL.
	Name      string
	Separator string
	Value     string
	At        int // where the value begins
}

// assignment matches what follows a name: a separator, and a value in quotes or without.
var assignment = regexp.MustCompile(`^(\\*["']?(?: *: *| += +|=)|\\*["'], *| +)\[?(?:\\+"([^"\\]*)|"((?:[^"\\]|\\.)*)|'([^']*)|((?i:` + schemes + `)?[^\s"'\\&]+))`)

func isNameByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_' || c == '.'
}

// Pairs lists a line's pairs whose names are wanted. Only a flag, and the word
// "port", may be parted from its value by no more than a space.
func Pairs(line string, wanted func(name string) bool) []Pair {
	var pairs []Pair
	for from, to := 0, 0; from < len(line); from = to + 1 {
		for to = from; to < len(line) && isNameByte(line[to]); {
			to++
		}
		name := line[from:to]
		if name == "" || !wanted(name) {
			continue
		}
		m := assignment.FindStringSubmatchIndex(line[to:min(to+4096, len(line))])
		if m == nil {
			continue
		}
		p := Pair{Name: name, Separator: line[to+m[2] : to+m[3]], At: to + max(m[4], m[6], m[8], m[10])}
		p.Value = line[p.At : to+max(m[5], m[7], m[9], m[11])]
		if m[10] >= 0 {
			p.Value = strings.TrimRight(p.Value, ",;:.)]}")
		}
		spaced := !strings.ContainsAny(p.Separator, ":=")
		switch {
		case spaced && name[0] != '-' && !strings.EqualFold(name, "port"):
			continue
		case spaced && strings.HasPrefix(p.Value, "-"):
			continue // the next flag
		case p.Separator == ": " && strings.ToUpper(name) == name && strings.Contains(line[p.At:min(p.At+len(p.Value)+1, len(line))], ":"):
			continue // an empty value, and the next variable, as Go prints a map
		case from > 0 && (line[from-1] == '?' || line[from-1] == '&'):
			p.Name = "?" + name
		}
		pairs = append(pairs, p)
	}
	return pairs
}
