package stratasim

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Settings are the stand-in's switches, each named by its variable.
type Settings struct {
	DecodeRate  float64       // STRATASIM_DECODE_TOK_S
	PrefillRate float64       // STRATASIM_PREFILL_TOK_S
	Load        time.Duration // STRATASIM_LOAD_MS
	SummaryLag  time.Duration // STRATASIM_SUMMARY_LAG_MS
	StopAfter   int           // STRATASIM_STOP_AFTER
	Residency   Residency     // STRATASIM_RESIDENCY
	faults      []planned     // STRATASIM_FAULT
}

// Residency is the placement that the logs act out.
type Residency string

// The placements.
const (
	NoCard  Residency = "none"    // no expert is on a card, which is the truth
	Whole   Residency = "whole"   // all are, under the zero-doorbell graph
	Partial Residency = "partial" // a third are, and requests miss
	Silent  Residency = "silent"  // nothing says
)

type fault string

// The package comment says what each does.
const (
	failStart fault = "fail-start"
	ignoreEnv fault = "ignore-env"
	die       fault = "die"
	cut       fault = "cut"
	hang      fault = "hang"
	exit      fault = "exit"
	overcount fault = "overcount"
	buffer    fault = "buffer"
	cached    fault = "cached"
	miss      fault = "miss"
)

type planned struct {
	fault   fault
	request int // 0 for every one
}

func (s Settings) has(f fault, request int) bool {
	return slices.Contains(s.faults, planned{f, 0}) || slices.Contains(s.faults, planned{f, request})
}

// ReadSettings reads the switches from an environment.
func ReadSettings(lookup func(name string) (string, bool)) (Settings, error) {
	var problems []error
	number := func(name string, otherwise, least float64) float64 {
		text, set := lookup(name)
		if !set {
			return otherwise
		}
		n, err := strconv.ParseFloat(text, 64)
		if err != nil || !(n >= least && n <= 1e9) {
			problems = append(problems, fmt.Errorf("%s is %q; give a number from %g to 1e9", name, text, least))
		}
		return n
	}
	s := Settings{
		DecodeRate:  number("STRATASIM_DECODE_TOK_S", 800, 0.01),
		PrefillRate: number("STRATASIM_PREFILL_TOK_S", 50_000, 0.01),
		Load:        milliseconds(number("STRATASIM_LOAD_MS", 100, 0)),
		SummaryLag:  milliseconds(number("STRATASIM_SUMMARY_LAG_MS", 0, 0)),
		StopAfter:   int(number("STRATASIM_STOP_AFTER", 0, 0)),
		Residency:   NoCard,
	}
	if text, set := lookup("STRATASIM_RESIDENCY"); set {
		if s.Residency = Residency(text); !slices.Contains([]Residency{NoCard, Whole, Partial, Silent}, s.Residency) {
			problems = append(problems, fmt.Errorf("STRATASIM_RESIDENCY is %q; choose among none, whole, partial and silent", text))
		}
	}
	known := []fault{failStart, ignoreEnv, die, cut, hang, exit, overcount, buffer, cached, miss}
	text, _ := lookup("STRATASIM_FAULT")
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		name, at, numbered := strings.Cut(item, "@")
		request, _ := strconv.Atoi(at)
		if !slices.Contains(known, fault(name)) || (numbered && request < 1) {
			problems = append(problems, fmt.Errorf("STRATASIM_FAULT has %q; give FAULT or FAULT@REQUEST, with a fault among %v", item, known))
		}
		s.faults = append(s.faults, planned{fault(name), request})
	}
	return s, errors.Join(problems...)
}

func milliseconds(n float64) time.Duration { return time.Duration(n * float64(time.Millisecond)) }
