package strata

import (
	"cmp"
	"fmt"

	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

// The findings that only this arm makes.
const (
	// CodeConfigChanged says which keys of the user's config the row did not use.
	CodeConfigChanged row.Code = "config-changed"
	// CodeSharedSettings says that Strata's shared settings exist, and whether they applied.
	CodeSharedSettings row.Code = "shared-settings"
	// CodeVRAMLow says that the engine found too little GPU memory left.
	CodeVRAMLow row.Code = "vram-low"
	// CodeMemoryLockLimited says that the engine may lock less memory in the sandbox than outside.
	CodeMemoryLockLimited row.Code = "memory-lock-limited"
	// CodeLogCutOff says that a log ends in the middle of a line.
	CodeLogCutOff row.Code = "log-cut-off"
)

// InspectOptions are the limits that a log's rates are held against. Zero is no limit.
type InspectOptions struct {
	// TokensPerSecond is the highest rate that the machine could decode at.
	TokensPerSecond float64
	// RoundsPerSecond is the most rounds that it could run, which gives each request both of a row's ceilings.
	RoundsPerSecond float64
}

// Inspection is what a log shows. Its figures are Strata's own claims: a log has no text to recount.
type Inspection struct {
	// Residency is that of the last start.
	Residency Residency `json:"residency"`
	// Starts has an entry for each start of the engine.
	Starts []Start `json:"starts"`
	// Requests are those of all starts, in order.
	Requests []InspectedRequest `json:"requests"`
	// Findings are what a reader of those figures should know.
	Findings []row.Finding `json:"findings"`
}

// InspectedRequest is a request with its tokens per round and its ceilings.
type InspectedRequest struct {
	Request
	row.Limits
}

// Inspect judges a log. A rate above a ceiling is an error, once for each
// request, however short; all other findings are warnings or information.
func (l *Log) Inspect(o InspectOptions) Inspection {
	in := Inspection{Residency: l.Residency(), Starts: l.Starts, Requests: make([]InspectedRequest, len(l.Requests)), Findings: []row.Finding{}}
	note := func(code row.Code, severity row.Severity, path, cure, format string, args ...any) {
		in.Findings = append(in.Findings, row.Finding{Code: code, Severity: severity, Path: path, Message: fmt.Sprintf(format, args...), Cure: cure})
	}
	flat := row.Ceiling{RoundsPerSecond: o.TokensPerSecond, WindowTokens: 1}.Limits(0, nil)
	for i, q := range l.Requests {
		rounds := row.Ceiling{RoundsPerSecond: o.RoundsPerSecond, WindowTokens: cmp.Or(l.Starts[q.Start].windowTokens(), widestWindow)}
		limits := rounds.Limits(q.Generated, q.DraftsAccepted)
		if flat.WindowCeiling != nil && (limits.WindowCeiling == nil || *flat.WindowCeiling < *limits.WindowCeiling) {
			limits.WindowCeiling = flat.WindowCeiling
		}
		in.Requests[i] = InspectedRequest{q, limits}

		if why, above := limits.Exceeded(orZero(q.DecodeRate)); above {
			note(row.CodeAboveCeiling, row.Error, fmt.Sprint("/requests/", i), row.CodeAboveCeiling.Cure(), "line %d, %d tokens: %s", q.Line, q.Generated, why)
		}
		if orZero(q.Reused) > 0 {
			note(row.CodePromptCached, row.Warning, fmt.Sprint("/requests/", i), "Quote no prefill rate from it; open each prompt differently.",
				"line %d: the cache served %d of %d prompt tokens", q.Line, *q.Reused, orZero(q.PromptTokens))
		}
	}
	for _, d := range l.Deaths {
		note(row.CodeEngineRestarted, row.Warning, "/starts", "Read the engine's own log for the cause; the next request's times include a new start.", "line %d: %s", d.Line, d.Text)
	}
	for i, s := range l.Starts {
		if s.LowVRAM {
			in.Findings = append(in.Findings, lowVRAM(s, fmt.Sprint("/starts/", i)))
		}
	}
	if in.Residency.Verdict == residency.Unknown {
		note(row.CodeResidencyUnknown, row.Info, "/residency", `Inspect the whole of the file that "log" names in the config, from Strata 0.1.39 or later.`, "%s", in.Residency.Reason)
	}
	if l.CutOff {
		note(CodeLogCutOff, row.Info, "", "", "the last line has no end, so the log may be cut off")
	}
	return in
}

func lowVRAM(s Start, path string) row.Finding {
	return row.Finding{Code: CodeVRAMLow, Severity: row.Warning, Path: path,
		Message: fmt.Sprintf("the engine has only %d MiB of GPU memory left, which it calls low", orZero(s.FreeVRAMMiB)),
		Cure:    "Use --expert-cache auto, or raise --vram-reserve-mib."}
}
