package publish

import (
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/secret"
)

// This file finds values by the name that they stand under: a flag, a
// variable, a JSON key or a key in a log.

var (
	portName = regexp.MustCompile(`(?i)(?:^|[-_.])port$`)
	hostName = regexp.MustCompile(`(?i)^-*(?:host|nut|rpc)$|(?:host_?name|nodename|nodelist|fqdn)$|(?-i:^[A-Z_]+_HOST$)`)
	userName = regexp.MustCompile(`(?i)^-*(?:user|user_?name|login|logname|owner)$|(?-i:^[A-Z_]+_USER$)`)

	hostValue = regexp.MustCompile(`^(?:[\w.-]+@)?(` + hostShape + `)(?::\d{1,5})?$`)
	userValue = regexp.MustCompile(`^` + userShape + `$`)
)

// telling reports, cheaply, whether a name might be one of those above.
func telling(name string) bool {
	ends := []string{"port", "host", "name", "nodelist", "fqdn", "nut", "rpc", "user", "login", "owner", "uuid", "stat_key"}
	return slices.ContainsFunc(ends, func(end string) bool { return strings.EqualFold(name[max(len(name)-len(end), 0):], end) })
}

// secrets gives the secrets at some places of a text.
func secrets(text string, places []secret.Span) []span {
	return each.Map(places, func(s secret.Span) span { return span{s.From, s.To, value{kindSecret, text[s.From:s.To]}} })
}

// named lists what a name shows to be private in the text that stands under it.
func (r *redactor) named(name, text string) []span {
	if found := secret.Under(name, text); found != nil && name != "stat_key" {
		return secrets(text, found)
	}
	if !telling(name) || secret.IsNothing(text) {
		return nil
	}
	whole := func(v value) []span { return []span{{0, len(text), v}} }
	switch low := lower(name); {
	case low == "stat_key":
		return whole(value{kindStat, "stat key"})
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

// assignments finds NAME=value and its kin in a line of free text.
func (r *redactor) assignments(line string) []span {
	var spans []span
	for _, p := range secret.Pairs(line, telling) {
		name := strings.TrimPrefix(p.Name, "?")
		if strings.HasPrefix(p.Separator, ":") && strings.ToUpper(name) != name && (userName.MatchString(name) || strings.EqualFold(name, "host")) {
			continue // a turn of a chat, or host memory
		}
		spans = append(spans, shifted(r.named(name, p.Value), p.At)...)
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
// value, and those of the families with a number or a short word. Under a name
// that suggests a credential, only a switch or a small count passes.
var (
	allowedNames = []string{
		"PATH", "HOME", "TMPDIR", "LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH", "VIRTUAL_ENV", "XDG_CACHE_HOME",
		"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_HOME", "CUDA_CACHE_PATH", "PYTORCH_CUDA_ALLOC_CONF",
		"OLLAMA_HOST", "OLLAMA_MODELS", "OLLAMA_LLM_LIBRARY", "OLLAMA_LIBRARY_PATH", "LLAMA_CACHE",
		"__GL_SHADER_DISK_CACHE_PATH", "AMD_COMGR_CACHE_DIR", "MIOPEN_CUSTOM_CACHE_DIR", "MESA_SHADER_CACHE_DIR", "NEO_CACHE_DIR", "SYCL_CACHE_DIR",
		"TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "VLLM_CACHE_ROOT", "FLASHINFER_WORKSPACE_BASE", "ONEAPI_DEVICE_SELECTOR",
	}
	allowedFamilies = []string{"OLLAMA_", "LLAMA_", "GGML_", "STRATA_", "CUDA_", "HIP_", "ROCR_", "HSA_", "VK_", "RADV_", "ZE_", "ZES_", "SYCL_", "NCCL_", "OMP_", "GOMP_", "MKL_", "OPENBLAS_", "MALLOC_", "PYTHON", "TOKENIZERS_", "HF_HUB_", "GOMAXPROCS"}
	plainSetting    = regexp.MustCompile(`^(?:-?\d[\d.,]{0,15}(?:[a-zA-Z]{1,3}\d{0,2}){0,3}|[a-zA-Z]\w{0,7})$`)
	switchSetting   = regexp.MustCompile(`(?i)^(?:-?\d{1,3}|on|off|yes|no|true|false|auto|none)$`)
)

// variable lists what is private in the value of an environment variable.
func (r *redactor) variable(name, text string) []span {
	spans := append(r.find(text, false), r.named(name, text)...)
	if secret.IsSetting(name, text) && secret.Under(name, text) == nil { // a variable's name may be in lower case
		spans = append(spans, span{0, len(text), value{kindSecret, text}})
	}
	family := slices.ContainsFunc(allowedFamilies, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	plain := plainSetting.MatchString(text) && (!secret.Suggests(name) || switchSetting.MatchString(text))
	if text == "" || secret.IsHidden(text) || slices.Contains(allowedNames, name) || slices.Contains(r.keepEnv, name) || (family && plain) ||
		slices.ContainsFunc(spans, func(s span) bool { return s.to-s.from == len(text) && s.kind != kindEnv }) {
		return slices.Clone(spans)
	}
	r.envNames[text] = each.Once(r.envNames[text], name)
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
	case secret.IsName(flag) && !strings.HasPrefix(item, "--"):
		name = flag
	case strings.HasPrefix(item, "-") && !strings.Contains(item, "="):
		l.flag = item
	case flag != "" && !strings.HasPrefix(item, "-"):
		name = flag
	}
	return name
}
