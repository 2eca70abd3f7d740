package secret

import "regexp"

// mayHold matches a URL up to its last @, a login without a scheme, and a meter's command from its arguments on.
var mayHold = regexp.MustCompile(`(://).*(@)|^[\w.-]+:[^/\s]\S*(@)|(\bexec:\s*[^\s=]+[ =]).*`)

// Blot hides what may be a secret in input that a message quotes because it could not be read.
func Blot(text string) string {
	text = mayHold.ReplaceAllString(text, "${1}${4}"+Hidden+"${2}${3}")
	return Set{}.WithFound(text).Hide(text)
}
