package publish

import (
	"regexp"
	"slices"
	"strings"
)

// This file finds values by the name that they stand under: a flag, a
// variable, a JSON key or a key in a log.

var (
	secretName = regexp.MustCompile(`(?i:(?:api|access|secret|private|auth)[-_]?keys?|(?:api|access|auth|bearer|hf|hub|session|refresh)[-_]?token|secret|passw(?:or)?d|passphrase|credentials?|cookie|authorization)$` +
		`|^[A-Z][A-Z0-9_]*_(?:KEY|TOKEN|PASS|PAT)$|^(?:--|[?&])(?:[\w-]*[-_])?(?:key|token|sig|signature)$|^-hft$`)
	tokenName = regexp.MustCompile(`(?i)(?:token|[-_]key)$`)
	portName  = regexp.MustCompile(`(?i)(?:^|[-_.])port$`)
	hostName  = regexp.MustCompile(`(?i)^-*(?:host|nut|rpc)$|(?:host_?name|nodename|nodelist|fqdn)$|(?-i:^[A-Z_]+_HOST$)`)
	userName  = regexp.MustCompile(`(?i)^-*(?:user|user_?name|login|logname|owner)$|(?-i:^[A-Z_]+_USER$)`)

	hostValue = regexp.MustCompile(`^(?:[\w.-]+@)?(` + hostShape + `)(?::\d{1,5})?$`)
	userValue = regexp.MustCompile(`^` + userShape + `$`)
)

// telling reports, cheaply, whether a name might be one of those above.
func telling(name string) bool {
	for _, end := range []string{"key", "keys", "token", "secret", "word", "passwd", "phrase", "credential", "credentials", "cookie", "pass", "_pat", "sig", "signature", "-hft",
		"port", "host", "name", "nodelist", "fqdn", "nut", "rpc", "user", "login", "owner", "uuid", "authorization"} {
		if len(name) >= len(end) && strings.EqualFold(name[len(name)-len(end):], end) {
			return true
		}
	}
	return false
}

// isNothing reports whether a text only says that there is no value.
func isNothing(text string) bool {
	text = lower(text)
	return strings.HasPrefix(text, "withheld-") ||
		slices.Contains([]string{"", "true", "false", "null", "nil", "none", "auto", "unknown", "[secret]", "[secret", "bearer"}, text)
}

func secret(text string) []span {
	if isNothing(text) {
		return nil
	}
	return []span{{0, len(text), value{kindSecret, text}}}
}

// named lists what a name shows to be private in the text that stands under it.
func (r *redactor) named(name, text string) []span {
	if !telling(name) || isNothing(text) {
		return nil
	}
	whole := func(v value) []span { return []span{{0, len(text), v}} }
	switch low := lower(name); {
	case low == "stat_key":
		return whole(value{kindStat, "stat key"})
	case strings.HasSuffix(low, "authorization"):
		at := strings.LastIndexByte(text, ' ') + 1
		return shifted(secret(text[at:]), at)
	case secretName.MatchString(name):
		return secret(text)
	case tokenName.MatchString(name) && len(text) >= 16 && only(lower(text), letters+digits+"-_+/=") && strings.ContainsAny(text, digits):
		return secret(text)
	case portName.MatchString(name) && only(text, digits) && len(text) <= 5 && text != "0":
		return whole(value{kindPort, text})
	case strings.HasSuffix(low, "uuid") && len(cardKey(text)) == 32 && only(cardKey(text), hex):
		return whole(r.gpu(text))
	case hostName.MatchString(name):
		if m := hostValue.FindStringSubmatchIndex(text); m != nil {
			return r.hostAt(text, m[2], m[3])
		}
	case userName.MatchString(name) && len(text) <= 32 && userValue.MatchString(text) && !only(text, digits):
		return whole(user(text))
	}
	return nil
}

// assignment matches what follows a name: a separator, and a value in quotes or without.
var assignment = regexp.MustCompile(`^(\\*["']?(?: *: *| += +|=)|\\*["'], *| +)\[?(?:\\+"([^"\\]*)|"((?:[^"\\]|\\.)*)|'([^']*)|([^\s"'\\&]+))`)

// assignments finds NAME=value and its kin in a line of free text.
func (r *redactor) assignments(line string) []span {
	var spans []span
	for from, to := 0, 0; from < len(line); from = to + 1 {
		for to = from; to < len(line) && isName(line[to]); {
			to++
		}
		name := line[from:to]
		if !telling(name) || strings.HasSuffix(lower(name), "authorization") {
			continue
		}
		m := assignment.FindStringSubmatchIndex(line[to:min(to+4096, len(line))])
		if m == nil {
			continue
		}
		separator := line[to+m[2] : to+m[3]]
		start := to + max(m[4], m[6], m[8], m[10])
		text := line[start : to+max(m[5], m[7], m[9], m[11])]
		if m[10] >= 0 {
			text = strings.TrimRight(text, ",;:.)]}")
		}
		flag, variable := name[0] == '-', strings.ToUpper(name) == name
		switch {
		case !strings.ContainsAny(separator, ":=") && !flag && !strings.EqualFold(name, "port"):
			continue
		case !strings.ContainsAny(separator, ":=") && strings.HasPrefix(text, "-"):
			continue // the next flag
		case separator == ": " && variable && strings.Contains(line[start:min(start+len(text)+1, len(line))], ":"):
			continue // an empty value, and the next variable, as Go prints a map
		case strings.HasPrefix(separator, ":") && !variable && (userName.MatchString(name) || strings.EqualFold(name, "host")):
			continue // a turn of a chat, or host memory
		case from > 0 && (line[from-1] == '?' || line[from-1] == '&') && secretName.MatchString("?"+name):
			name = "?" + name
		}
		spans = append(spans, shifted(r.named(name, text), start)...)
	}
	return spans
}

// field lists what is private in one whole value, such as an argument or a JSON string.
func (r *redactor) field(name, text string) []span {
	if inner, wrapped := strings.CutPrefix(text, wrapper+"="); wrapped && !strings.HasPrefix(inner, wrapper) {
		return shifted(slices.Clone(r.field(name, inner)), len(wrapper)+1)
	}
	spans := append(r.find(text, false), r.named(name, text)...)
	key, rest, joined := strings.Cut(text, "=")
	switch {
	case !joined || !only(lower(key), letters+digits+"-_."):
	case isEnvironment(name):
		spans = append(spans, shifted(r.variable(key, rest), len(key)+1)...)
	case strings.HasPrefix(key, "-") && strings.Count(rest, "=") < 8:
		spans = append(spans, shifted(slices.Clone(r.field(key, rest)), len(key)+1)...)
	}
	return spans
}

func isEnvironment(name string) bool {
	return slices.Contains([]string{"env", "--env", "environ", "environment"}, lower(name))
}

// The allowlist of the environment. The variables that are named pass with any
// value, and those of the families with a number or a short word.
var (
	allowedNames = []string{
		"PATH", "HOME", "TMPDIR", "LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH", "VIRTUAL_ENV", "XDG_CACHE_HOME",
		"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_HOME", "CUDA_CACHE_PATH", "PYTORCH_CUDA_ALLOC_CONF",
		"OLLAMA_HOST", "OLLAMA_MODELS", "OLLAMA_LLM_LIBRARY", "OLLAMA_LIBRARY_PATH", "LLAMA_CACHE",
	}
	allowedFamilies = []string{"OLLAMA_", "LLAMA_", "GGML_", "STRATA_", "CUDA_", "HIP_", "ROCR_", "HSA_", "OMP_", "GOMP_", "MKL_", "OPENBLAS_", "MALLOC_", "PYTHON", "TOKENIZERS_", "HF_HUB_", "GOMAXPROCS"}
	plainSetting    = regexp.MustCompile(`^(?:-?\d[\d.,]{0,15}(?:[a-zA-Z]{1,3}\d{0,2}){0,3}|[a-zA-Z]\w{0,7})$`)
)

// variable lists what is private in the value of an environment variable.
func (r *redactor) variable(name, text string) []span {
	spans := append(r.find(text, false), r.named(name, text)...)
	family := slices.ContainsFunc(allowedFamilies, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	if text == "" || text == "[secret]" || slices.Contains(allowedNames, name) || slices.Contains(r.keepEnv, name) || (family && plainSetting.MatchString(text)) ||
		slices.ContainsFunc(spans, func(s span) bool { return s.to-s.from == len(text) && s.kind != kindEnv }) {
		return slices.Clone(spans)
	}
	if !slices.Contains(r.envNames[text], name) {
		r.envNames[text] = append(r.envNames[text], name)
	}
	return append(slices.Clone(spans), span{0, len(text), value{kindEnv, text}})
}

// wrapper passes one argument on to the engine, and is none itself.
const wrapper = "--engine-arg"

// A list follows the items of a command line, to know the flag that each belongs to.
type list struct{ name, flag string }

// next gives the name that an item stands under.
func (l *list) next(item string) string {
	if item == wrapper {
		return l.name
	}
	name, flag := l.name, l.flag
	l.flag = ""
	switch item := strings.TrimPrefix(item, wrapper+"="); {
	case secretName.MatchString(flag) && !strings.HasPrefix(item, "--"):
		name = flag
	case strings.HasPrefix(item, "-") && !strings.Contains(item, "="):
		l.flag = item
	case flag != "" && !strings.HasPrefix(item, "-"):
		name = flag
	}
	return name
}
