// Package secret is the one notion of a credential: the names that one stands
// under, the shapes that give one away, and how it is hidden.
//
// Recording, recovery, publishing and a sweep's labels all go by it. Beside the values that an arm names, a secret is:
//
//   - the value under a name that holds a word such as secret, password, credential, cookie or api_key;
//   - the value of a flag or variable whose name ends in a word such as key, token, auth, pass, pwd or pat;
//   - what an Authorization header, Bearer or a URL carries, a well-known token format, or a private key.
//
// A name that says where a credential is (--api-key-file) holds none, and nor does a switch (OLLAMA_AUTH=1).
package secret

import (
	"regexp"
	"slices"
	"strings"
)

// Hidden stands where a secret stood.
const Hidden = "[secret]"

// The words of a name that speak of a credential.
const (
	// sureWords do so wherever they stand, and also when joined to another: PGPASSWORD.
	sureWords = `(?:api|access|secret|private|auth|license)_?keys?|(?:api|access|auth|bearer|hf|hub|session|refresh)_?token|secrets?|passw(?:or)?ds?|passphrase|passcode|credentials?|cookies?|authorization`
	// shortWords do so at the end of a flag or a variable. In a log, a key or a token is mostly the model's.
	shortWords = `key|token|` + switchWords
	// switchWords may as well name a switch or a count: OLLAMA_AUTH=1, --pass 2.
	switchWords = `auth|pass|pw|pwd|pat|creds?|jwt|bearer|sig|signature`
	// spelling says which one, or in what form: API_KEY_2, AUTH_HEADER.
	spelling = `(?:_?\d+|_(?:value|header|string|b64|base64|hex))*$`
)

var (
	sureName   = regexp.MustCompile(`(?:` + sureWords + `)(?:\d*$|\d*_)`)
	shortName  = regexp.MustCompile(`(?:^|_)(?:` + shortWords + `)` + spelling)
	switchName = regexp.MustCompile(`(?:^|_)(?:` + switchWords + `)` + spelling)
	hintName   = regexp.MustCompile(`(?:^|_)(?:` + shortWords + `|keys|pin|otp|login|authn|session|salt)\d*(?:_|$)|(?:key|token|pass|auth)$`)
	// aboutName says where a credential is or how it is used, and holds none.
	aboutName = regexp.MustCompile(`^_*(?:no|use|require|enable|disable)_|_(?:file|path|dir|url|env|name|type|mode|method|length|timeout|required|enabled)$`)
	wordStart = regexp.MustCompile(`[a-z0-9][A-Z]`)

	placeholder = regexp.MustCompile(`^(?:\[secret\]|secret-\d{1,6}|withheld-.*)(?:~\d+)?$`)
	switchValue = regexp.MustCompile(`(?i)^(?:\d{1,2}|on|off|yes|no)$`)
	tokenValue  = regexp.MustCompile(`^[\w+/=-]{16,}$`)
)

// words spells a name in lower case, with an underscore between its words.
func words(name string) string {
	name = wordStart.ReplaceAllStringFunc(name, func(pair string) string { return pair[:1] + "_" + pair[1:] })
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("-.?&", r) {
			return '_'
		}
		return r
	}, strings.ToLower(name))
}

// mayName spares the words of a long log the regular expressions.
func mayName(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(stems, func(stem string) bool { return strings.Contains(name, stem) })
}

var stems = []string{"key", "token", "secret", "pass", "cred", "cookie", "auth", "pw", "pat", "jwt", "bearer", "sig", "hft"}

// IsName reports whether a flag, a variable or a key of a config is named as a credential.
func IsName(name string) bool {
	if !mayName(name) || name == "PWD" {
		return false
	}
	w := words(name)
	return name == "-hft" || (!aboutName.MatchString(w) && (sureName.MatchString(w) || shortName.MatchString(w)))
}

// Suggests reports whether any word of a name might speak of a credential. It
// is for callers to whom a false alarm costs little.
func Suggests(name string) bool { return IsName(name) || hintName.MatchString(words(name)) }

// IsNothing reports whether a text only says that there is no value, or that one was hidden.
func IsNothing(text string) bool {
	text = strings.ToLower(text)
	return slices.Contains([]string{"", "true", "false", "null", "nil", "none", "auto", "unknown", "bearer"}, text) || IsHidden(text)
}

// IsHidden reports whether a text is what this program, or an older one, puts in a secret's place.
func IsHidden(text string) bool { return placeholder.MatchString(text) }

// IsSetting reports whether the value of a flag, a variable or a key of a config is a secret.
func IsSetting(name, value string) bool {
	return IsName(name) && !IsNothing(value) && (!switchValue.MatchString(value) || !switchName.MatchString(words(name)))
}

// Under finds the secret in a value that stands under a name of any sort, such
// as a key in a log. A parameter of a URL is named with its "?".
func Under(name, value string) []Span {
	if !IsSetting(name, value) {
		return nil
	}
	w := words(name)
	flagOrVariable := w[0] == '_' || (name == strings.ToUpper(name) && strings.Contains(name, "_"))
	qualified := strings.Contains(w, "_") && switchName.MatchString(w) // db_pass
	random := tokenValue.MatchString(value) && strings.ContainsAny(value, "0123456789")
	if !flagOrVariable && !qualified && !random && !sureName.MatchString(w) {
		return nil
	}
	return spanOf(value, len(scheme.FindString(value)), len(value))
}
