package legacy

import (
	"cmp"
	"fmt"
	"math"

	"github.com/benchrow/benchrow/row"
)

const (
	// roundingShare is how far a stated figure may lie from its recomputed
	// value. The formats round some operands to four digits.
	roundingShare = 0.002
	// maxFindings keeps an imported row within the limits of rows.
	maxFindings = 10_000
)

// cures replaces the usual cures that name benchrow's flags, which are of no
// use to the publisher of another format.
var cures = map[row.Code]string{
	row.CodeDerivationMismatch: "Trust neither the figure nor its operands; ask the publisher which is right.",
	row.CodeSchemaInvalid:      "Ask the publisher for the file as it was first written.",
	row.CodeEvidenceAbsent:     "Ask the publisher for the figure's operands.",
	row.CodeTooFewTokens:       "State no decode rate for so short an output.",
	row.CodePromptCached:       "Time only prompts that the server has not seen.",
	row.CodeResidencyMismatch:  "Make the rule name every GPU that the model may use, and fail the row when the rule does not hold.",
	row.CodeResidencyUnknown:   "Record each GPU's memory by process, and the engine's own account.",
	row.CodeWindowShort:        "Repeat the work until the window is long enough for its meter.",
	row.CodeWindowUncovered:    "Meter the whole of the work that the energy is divided by.",
	row.CodeFenceOpen:          "Run the engine in a network namespace of its own.",
	row.CodeEngineFailed:       "Ask the publisher for the engine's log.",
}

type auditor struct {
	Report
	limits  row.Thresholds
	misread map[string]bool
}

func audit(doc *document) *Report {
	a := &auditor{Report: Report{Format: doc.format, Findings: []row.Finding{}}, limits: row.DefaultThresholds(), misread: map[string]bool{}}
	told := map[string]bool{}
	for _, d := range doc.duplicates {
		if !d.CaseOnly() && !told[d.Path()] {
			told[d.Path()] = true
			a.note(row.CodeDuplicateKey, row.Error, d.Path(), "the key %.60q occurs more than once, and most readers keep only its last value", d.Key)
		}
	}
	root := node{value: doc.root, misread: a.wrongType}
	if started := root.get("started"); started.time().IsZero() && !started.stated() {
		a.note(row.CodeSchemaInvalid, row.Error, started.path, "the row does not say when it started")
	}
	if doc.format == Strata {
		a.strata(root)
	} else {
		a.ollama(root)
	}
	return &a.Report
}

func (a *auditor) note(code row.Code, severity row.Severity, path, format string, args ...any) {
	if len(a.Findings) >= maxFindings && (severity != row.Error || row.HasError(a.Findings)) {
		return
	}
	f := row.NewFinding(code, severity, path, fmt.Sprintf(format, args...))
	f.Cure = cmp.Or(cures[code], f.Cure)
	a.Findings = append(a.Findings, f)
}

// wrongType keeps a value from escaping its checks by being unreadable.
func (a *auditor) wrongType(n node, want string) {
	if !a.misread[n.path] {
		a.misread[n.path] = true
		a.note(row.CodeSchemaInvalid, row.Error, n.path, "the value is not %s, so it could not be checked", want)
	}
}

func near(stated, want float64) bool {
	return math.Abs(stated-want) <= roundingShare*math.Abs(want)+1e-9
}

// follows checks a stated figure against want, which how describes.
func (a *auditor) follows(figure node, want float64, how string) {
	switch stated := figure.number(); {
	case !known(stated):
	case !known(want):
		a.note(row.CodeEvidenceAbsent, row.Warning, figure.path, "%s could not be recomputed: the file lacks what it takes (%s)", figure.key, how)
	default:
		a.Recomputed++
		if !near(stated, want) {
			a.note(row.CodeDerivationMismatch, row.Error, figure.path, "%s is %.6g, but %s gives %.6g", figure.key, stated, how, want)
		}
	}
}

// summarize gives the median and the p95 of values as a row would, or NaN if
// there are none or one is unknown.
func summarize(values []float64) (median, p95 float64) {
	figures := make([]row.Figure, len(values))
	for i, v := range values {
		if known(v) {
			figures[i] = row.Figure{Status: row.Verified, Value: &v}
		}
	}
	s := row.Summarize(row.Ratio, figures)
	if s.N == 0 || s.N < len(values) || s.Value == nil {
		return math.NaN(), math.NaN()
	}
	return *s.Value, *s.P95
}

// typical gives the median of the known values, or NaN.
func typical(values []float64) float64 {
	var kept []float64
	for _, v := range values {
		if known(v) {
			kept = append(kept, v)
		}
	}
	median, _ := summarize(kept)
	return median
}

// sum adds a field of several nodes, or the nodes themselves. It is NaN for none.
func sum(nodes []node, keys ...string) float64 {
	if len(nodes) == 0 {
		return math.NaN()
	}
	var total float64
	for _, n := range nodes {
		total += n.get(keys...).number()
	}
	return total
}
