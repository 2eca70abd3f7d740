package row

import (
	"fmt"
	"math"
	"strconv"
)

// Status says what one figure is worth.
type Status string

// The statuses of a figure.
const (
	Verified    Status = "verified"    // The evidence supports it.
	Withheld    Status = "withheld"    // There is too little evidence.
	Void        Status = "void"        // There is contrary evidence.
	Unavailable Status = "unavailable" // There was no instrument.
)

// Unit is the unit of a figure. It is an open set.
type Unit string

// The units of figures.
const (
	TokensPerSecond   Unit = "tok/s"
	Seconds           Unit = "s"
	Watts             Unit = "W"
	JoulesPerToken    Unit = "J/tok"
	JoulesPerDecision Unit = "J/decision"
	Ratio             Unit = "ratio"
	Nats              Unit = "nats"
	Tokens            Unit = "tokens"
	MiB               Unit = "MiB"
)

// Figure is a measured value, or the reason why there is none.
type Figure struct {
	// Status says what the figure is worth.
	Status Status `json:"status"`
	// Value is present only if the figure is verified.
	Value *float64 `json:"value,omitempty"`
	// Unit is the unit of the value.
	Unit Unit `json:"unit"`
	// Reason is the code of the finding that keeps the figure from being verified.
	Reason Code `json:"reason,omitempty"`
}

// Get returns the value, and whether it is verified.
func (f Figure) Get() (float64, bool) {
	if f.Status != Verified || f.Value == nil {
		return 0, false
	}
	return *f.Value, true
}

// String gives the value with its unit, or the status with its reason.
func (f Figure) String() string {
	if v, ok := f.Get(); ok {
		if f.Unit == Ratio {
			return FormatValue(v)
		}
		return FormatValue(v) + " " + string(f.Unit)
	}
	if f.Reason == "" {
		return string(f.Status)
	}
	return fmt.Sprintf("%s (%s)", f.Status, f.Reason)
}

// FormatValue prints a value for reading: four digits from 100 up, three
// below, and never an exponent.
func FormatValue(v float64) string {
	decimals := 0
	switch a := math.Abs(v); {
	case a == 0 || a >= 1000:
	case a >= 100:
		decimals = 1
	default:
		decimals = min(2-int(math.Floor(math.Log10(a))), 9)
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

// A bar is what keeps a figure from being verified; the zero bar is nothing.
type bar struct {
	status Status
	reason Code
}

func voided(reason Code) bar      { return bar{Void, reason} }
func withheld(reason Code) bar    { return bar{Withheld, reason} }
func unavailable(reason Code) bar { return bar{Unavailable, reason} }

func (b bar) stands() bool { return b.status != "" }

// strongest picks the bar to report. A figure without an instrument is not
// there to be voided, and contrary evidence outweighs too little.
func strongest(bars ...bar) bar {
	for _, status := range []Status{Unavailable, Void, Withheld} {
		for _, b := range bars {
			if b.status == status {
				return b
			}
		}
	}
	return bar{}
}

// figure is the one place where a value becomes verified.
func figure(value float64, unit Unit, bars ...bar) Figure {
	b := strongest(bars...)
	if !b.stands() && (math.IsNaN(value) || math.IsInf(value, 0)) {
		b = withheld(CodeEvidenceMissing)
	}
	if b.stands() {
		return Figure{Status: b.status, Unit: unit, Reason: b.reason}
	}
	return Figure{Status: Verified, Value: &value, Unit: unit}
}

func (f Figure) bar() bar {
	if f.Status == Verified {
		return bar{}
	}
	return bar{f.Status, f.Reason}
}
