package publish

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/secret"
)

// A pattern finds private values by their shape or their place in a line.
type pattern struct {
	// hints are lower-case texts of which a line must hold one; most lines hold none.
	hints []string
	re    *regexp.Regexp
	// read is given the line and the indexes of a match and its groups.
	read func(r *redactor, line string, m []int) []span
	// inTexts is set if a match is private even in a prompt or an output.
	inTexts bool
}

// group reads a pattern's first group as a value of a kind.
func group(k kind) func(*redactor, string, []int) []span {
	return func(_ *redactor, line string, m []int) []span {
		return []span{{m[2], m[3], value{k, line[m[2]:m[3]]}}}
	}
}

const (
	hostShape = `[A-Za-z0-9][\w-]*(?:\.[A-Za-z0-9][\w-]*)*`
	userShape = `[\pL\pN_](?:[\pL\pN_.@-]*[\pL\pN_])?`
	slash     = `(?:\\*/|\\+|%2[Ff]|%5[Cc]|~1)`
)

var patterns = []pattern{
	{[]string{"home", "users", "media", "of-"}, homeShape, readHome, true},
	{[]string{"gpu-", "mig-"}, regexp.MustCompile(`(?i)(?:gpu|mig)-[0-9a-f]{4,}(?:-[0-9a-f]+){0,4}`), readGPU, true},
	{[]string{" aaaa"}, regexp.MustCompile(`(?:ssh-(?:ed25519|rsa|dss)|ecdsa-sha2-\w+)\S* (AAAA[\w+/=]+)`), group(kindKey), false},
	{[]string{"://"}, regexp.MustCompile(`://(?:([^\s/"'\\]+)@)?(` + hostShape + `|\[[0-9A-Fa-f:.]+\])`), readURL, false},
	{[]string{"@"}, regexp.MustCompile(`([\w.+-]+)@(` + hostShape + `)`), readAt, false},
	{[]string{"lookup "}, regexp.MustCompile(`tcp[46]?: lookup (` + hostShape + `)`), func(r *redactor, line string, m []int) []span { return r.hostAt(line, m[2], m[3]) }, false},
	{[]string{"localhost:", "0.0.0.0:", "]:", "tcp :", "udp :"}, regexp.MustCompile(`(?:localhost|0\.0\.0\.0|\[::1?\]|tcp |udp ):(\d{1,5})\b`), group(kindPort), false},
	{[]string{"user-", "user@", "/user/"}, regexp.MustCompile(`(?:/run/user/(\d+)|user-(\d+)\.slice|user@(\d+)\.service)`), readUID, false},
	{[]string{"benchrow-"}, regexp.MustCompile(`\b(benchrow-\d+-\d+-[A-Za-z0-9]{8})\b`), group(kindCgroup), false},
}

// find lists the private values in a text: those that patterns show, and
// after the learning those that are known. With asText, it is a prompt or an
// output, in which an address or a port may well be an example.
func (r *redactor) find(text string, asText bool) []span {
	memo := len(text) <= 512 && !asText
	if spans, seen := r.found[text]; seen && memo {
		return spans
	}
	if r.learning {
		r.reserve(text)
	}
	findSecrets := secret.Find
	if asText {
		findSecrets = secret.FindFormats
	}
	var spans []span
	low, at := lower(text), 0
	for line := range strings.Lines(text) {
		if r.stopped() {
			return nil
		}
		lowLine := low[at : at+len(line)]
		for _, p := range patterns {
			if (p.inTexts || !asText) && slices.ContainsFunc(p.hints, func(hint string) bool { return strings.Contains(lowLine, hint) }) {
				for _, m := range p.re.FindAllStringSubmatchIndex(line, -1) {
					spans = append(spans, shifted(p.read(r, line, m), at)...)
				}
			}
		}
		if !asText {
			spans = append(spans, shifted(append(r.assignments(line), r.numbers(line)...), at)...)
		}
		at += len(line)
	}
	spans = append(spans, secrets(text, findSecrets(text))...)
	for _, m := range r.needles.in(low) {
		if m.mustGo || !asText {
			if spans = append(spans, m.span()); m.kind == kindHost || m.kind == kindAddress {
				spans = append(spans, portAfter(text, m.span().to)...)
			}
		}
	}
	spans = slices.Clip(spans)
	if memo {
		r.found[text] = spans
	}
	return spans
}

func readGPU(r *redactor, line string, m []int) []span {
	v := r.gpu(line[m[0]:m[1]])
	// Short of a whole UUID, it could be a label such as gpu-4090.
	if len(v.key) < 32 && (!r.isCard(v.key) || (m[1] < len(line) && isWord(line[m[1]]))) {
		return nil
	}
	return []span{{m[0], m[1], v}}
}

func readUID(_ *redactor, line string, m []int) []span {
	from, to := max(m[2], m[4], m[6]), max(m[3], m[5], m[7])
	return []span{{from, to, value{kindUID, line[from:to]}}}
}

func readURL(r *redactor, line string, m []int) []span {
	spans := r.hostAt(line, m[4], m[5])
	if m[2] >= 0 {
		// The password is a secret like any other, and so is a lone name in a web address.
		name, _, both := strings.Cut(line[m[2]:m[3]], ":")
		if !secret.IsNothing(name) && (both || !strings.HasSuffix(strings.TrimSuffix(line[:m[0]], "s"), "http")) {
			spans = append(spans, span{m[2], m[2] + len(name), user(name)})
		}
	}
	return spans
}

var domainEnd = regexp.MustCompile(`\.[A-Za-z]{2,}$`)

// readAt reads NAME@HOST, which module versions, digests and systemd's units also look like.
func readAt(r *redactor, line string, m []int) []span {
	name, host := line[m[2]:m[3]], line[m[4]:m[5]]
	end := domainEnd.FindString(host)
	mail := end != "" && !slices.Contains([]string{".service", ".slice", ".scope", ".so", ".gguf", ".json", ".go", ".py"}, end)
	port := len(portAfter(line, m[5])) > 0
	if !mail && !port && !r.knows(r.host(host)) && !r.knows(user(name)) || (!mail && isDigit(host[0]) && end != "") {
		return nil
	}
	spans := r.hostAt(line, m[4], m[5])
	if r.knows(user(name)) || (mail && !port && !strings.HasSuffix(line[:m[2]], ":")) {
		spans = append(spans, span{m[2], m[3], user(name)})
	}
	return spans
}

// publicHosts name nobody's machine.
var publicHosts = []string{"localhost", "github.com", "githubusercontent.com", "huggingface.co", "hf.co", "ollama.com", "ollama.ai", "nvidia.com", "json-schema.org", "openssh.com"}

// hostAt reads a host and its port. An address in that place is certainly one.
func (r *redactor) hostAt(line string, from, to int) []span {
	name, spans := line[from:to], portAfter(line, to)
	if addr, err := netip.ParseAddr(strings.Trim(name, "[]")); err == nil {
		if name[0] == '[' {
			from, to = from+1, to-1
		}
		return append(spans, address(addr, from, to)...)
	}
	public := slices.ContainsFunc(publicHosts, func(host string) bool { return strings.HasSuffix("."+lower(name), "."+host) })
	if !r.knows(r.host(name)) && (public || name[0] == '[' || only(name, digits+".") || secret.IsNothing(name)) {
		return spans
	}
	return append(spans, span{from, to, r.host(name)})
}

var portShape = regexp.MustCompile(`^\]?:(\d{1,5})(?:$|[^\w])`)

func portAfter(text string, at int) []span {
	if m := portShape.FindStringSubmatchIndex(text[at:min(at+9, len(text))]); m != nil {
		return []span{{at + m[2], at + m[3], value{kindPort, text[at+m[2] : at+m[3]]}}}
	}
	return nil
}

func address(addr netip.Addr, from, to int) []span {
	key := addr.Unmap().String()
	switch {
	case addr.IsUnspecified() || key == "::1" || key == "192.0.2.1" || key == "2001:db8::1": // the last two are the fence probes'
		return nil
	case addr.IsLoopback():
		return []span{{from, to, value{kindLoopback, key}}}
	}
	return []span{{from, to, value{kindAddress, key}}}
}

var (
	busShape     = regexp.MustCompile(`(?i)(?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]`)
	macShape     = regexp.MustCompile(`(?i)[0-9a-f]{2}(?::[0-9a-f]{2}){5}`)
	quadShape    = regexp.MustCompile(`\d+(?:\.\d+){3,}`)
	versionLabel = regexp.MustCompile(`(?i)(?:(?:version|driver|release|build|firmware|bios|kernel|cudnn)\W{0,4}|==)$`)
)

// numbers finds addresses and bus ids, in each run of the characters that they are made of.
func (r *redactor) numbers(line string) []span {
	var spans []span
	for from, to := 0, 0; from < len(line); from = to + 1 {
		for to = from; to < len(line) && strings.IndexByte(hex+"ABCDEF.:", line[to]) >= 0; {
			to++
		}
		run := line[from:to]
		dots, colons := strings.Count(run, "."), strings.Count(run, ":")
		each := func(re *regexp.Regexp, e edges, visit func(from, to int)) {
			for _, m := range re.FindAllStringIndex(run, -1) {
				if e.fits(line, from+m[0], from+m[1]) {
					visit(from+m[0], from+m[1])
				}
			}
		}
		if dots >= 3 {
			each(quadShape, numberEdges, func(from, to int) { spans = append(spans, r.quad(line, from, to)...) })
		}
		if colons >= 1 && dots >= 1 {
			each(busShape, wordEdges, func(from, to int) {
				// Without its domain it could be the end of a time.
				if v := bus(line[from:to]); to-from > 7 || (r.knows(v) && !strings.HasSuffix(line[:from], ":")) {
					spans = append(spans, span{from, to, v})
				}
			})
		}
		if colons >= 5 {
			each(macShape, wordEdges, func(from, to int) {
				spans = append(spans, span{from, to, value{kindAddress, lower(line[from:to])}})
			})
		}
		if colons >= 2 {
			spans = append(spans, ipv6(line, from, to)...)
		}
	}
	return spans
}

// quad tells an IPv4 address from a version of four parts.
func (r *redactor) quad(line string, from, to int) []span {
	addr, err := netip.ParseAddr(line[from:to])
	if err != nil || addr.As4()[0] == 0 {
		return nil
	}
	port, before := portAfter(line, to), line[max(from-24, 0):from]
	suffixed := strings.HasSuffix(before, "-") && !addr.IsPrivate() && !addr.IsLoopback()
	if len(port) == 0 && (r.versions[line[from:to]] || suffixed || versionLabel.MatchString(before)) {
		return nil
	}
	return append(port, address(addr, from, to)...)
}

func ipv6(line string, from, to int) []span {
	if from > 0 && !wordEdges.fits(line[:from], from, from) { // the run began within a word, as in addr:fd00::1
		from += strings.IndexByte(line[from:to], ':') + 1
	}
	if strings.HasPrefix(line[from:to], ":") && !strings.HasPrefix(line[from:to], "::") {
		from++
	}
	to = from + len(strings.TrimRight(line[from:to], ".:"))
	addr, err := netip.ParseAddr(line[from:to])
	if err != nil || !addr.Is6() || !wordEdges.fits(line, from, to) || !strings.ContainsAny(line[from:to], digits) || (!addr.Is4In6() && strings.IndexByte(line[from:to], ':') < 4) {
		return nil
	}
	return append(portAfter(line, to), address(addr, from, to)...)
}
