package plain

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Markdown keeps text in its line and its cell, and free of markup, HTML and links.
func Markdown(text string) string {
	return strings.NewReplacer(
		`\`, `\\`, "|", `\|`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "~", `\~`, "$", `\$`,
		"<", "&lt;", ">", "&gt;", "&", "&amp;", "://", `\://`, "www.", `www\.`,
	).Replace(Text(text))
}

// Cell keeps a spreadsheet from running text as a formula.
func Cell(text string) string {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(text, unicode.IsSpace))
	if strings.ContainsRune("=+-@＝＋－＠", first) {
		text = "'" + text
	}
	return Text(text)
}
