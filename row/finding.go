package row

import (
	"fmt"
	"slices"

	"github.com/benchrow/benchrow/internal/plain"
)

// Severity says how much a finding matters.
type Severity string

// The severities of a finding.
const (
	Error   Severity = "error"   // It costs a figure, or the row.
	Warning Severity = "warning" // It may have moved a figure.
	Info    Severity = "info"    // It helps to read the row.
)

// Finding is one thing that a reader should know, with what to do about it.
type Finding struct {
	// Code names the kind of finding.
	Code Code `json:"code"`
	// Severity says how much it matters.
	Severity Severity `json:"severity"`
	// Path is the JSON Pointer of what it concerns.
	Path string `json:"path"`
	// Message gives the cause.
	Message string `json:"message"`
	// Cure says what to do.
	Cure string `json:"cure,omitempty"`
}

// String gives the finding in one line that is safe on a terminal, without its cure.
func (f Finding) String() string {
	return plain.Text(fmt.Sprintf("%s %s: %s", f.Severity, f.Code, f.Message))
}

// NewFinding makes a finding with its code's usual cure.
func NewFinding(code Code, severity Severity, path, message string) Finding {
	return Finding{Code: code, Severity: severity, Path: path, Message: message, Cure: code.Cure()}
}

// Alike gathers findings that share code, severity and cure, in the order of
// their first appearance, so that many alike can be shown as one.
func Alike(findings []Finding) [][]Finding {
	var groups [][]Finding
	index := map[Finding]int{}
	for _, f := range findings {
		key := Finding{Code: f.Code, Severity: f.Severity, Cure: f.Cure}
		i, seen := index[key]
		if !seen {
			i, index[key] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], f)
	}
	return groups
}

// HasError reports whether any finding is an error.
func HasError(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == Error })
}
