package row

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
)

// The units of traffic.
const (
	RequestsPerSecond Unit = "req/s"
	Users             Unit = "users"
)

// Traffic holds the figures of sustained load.
type Traffic struct {
	TrafficPlan
	// Points has an entry for each load, in the order asked; those of a search come last.
	Points []TrafficPoint `json:"points"`
	// Capacity is the highest load that a search found within the limits: 0 if one user alone is not.
	// A rate is no higher than that at which its requests were served.
	Capacity Figure `json:"capacity"`
	// CapacityAtLeast is true if the search ended at its highest load, which was still within the limits.
	CapacityAtLeast bool `json:"capacity_at_least,omitempty"`
}

// TrafficPoint is what happened under one load. Every request is timed from when it was due.
type TrafficPoint struct {
	TrafficLoad
	// Seconds is the length of the load, or the time until its last reply ended if that is longer.
	Seconds float64 `json:"seconds"`
	// Requests counts those that were due.
	Requests int `json:"requests"`
	// Within counts those that met every limit; absent unless attainment is verified.
	Within *int `json:"within,omitempty"`
	// Failed counts those that were refused, broken off, empty or given up.
	Failed int `json:"failed,omitempty"`
	// InFlight is the most that were under way at once.
	InFlight int `json:"in_flight"`
	// OutputTokens is the median length of a whole reply.
	OutputTokens *float64 `json:"output_tokens,omitempty"`
	// Saturated is true if requests came faster than they were served. Their times then grow with the duration, so there are no percentiles.
	Saturated bool `json:"saturated,omitempty"`
	// Met says whether attainment reached its limit without saturation; absent unless attainment is verified.
	Met *bool `json:"met,omitempty"`

	// Attainment is the share of the requests that met every limit.
	Attainment Figure `json:"attainment"`
	// AttainmentInterval is its Wilson interval, which is too narrow where requests wait for each other.
	AttainmentInterval *Interval `json:"attainment_interval,omitempty"`
	// Goodput is those requests over the seconds.
	Goodput Figure `json:"goodput"`
	// Throughput is the output tokens of all whole replies over the seconds.
	Throughput Figure `json:"throughput"`
	// TTFTMedian is the median time from when a request was due to its first output. A failed request counts as the slowest.
	TTFTMedian Figure `json:"ttft_median"`
	// TTFTP90 is the time within which nine in ten had it.
	TTFTP90 Figure `json:"ttft_p90"`
	// TTFTP99 is the time within which 99 in 100 had it; absent unless it is verified, which takes 100 requests.
	TTFTP99 *Figure `json:"ttft_p99,omitempty"`
	// FirstAnswerMedian is the median time to the first token after the reasoning; absent if no reply had any. A reply without an answer counts as the slowest.
	FirstAnswerMedian *Figure `json:"first_answer_median,omitempty"`
	// DecodeMedian is the median rate of a stream as its user saw it, stalls included.
	DecodeMedian Figure `json:"decode_median"`
	// DecodeP10 is the rate that nine in ten reached.
	DecodeP10 Figure `json:"decode_p10"`
	// DecodeP1 is the rate that 99 in 100 reached; absent unless it is verified, which takes 100 requests.
	DecodeP1 *Figure `json:"decode_p1,omitempty"`
	// LongestGap is the longest pause within any whole reply.
	LongestGap Figure `json:"longest_gap"`
	// JoulesPerToken is the gross energy of the serving cards, prompts and idle time included, over the output tokens of whole replies.
	JoulesPerToken Figure `json:"joules_per_token"`
	// BoxJoulesPerToken is the same for the box's meter.
	BoxJoulesPerToken *Figure `json:"box_joules_per_token,omitempty"`
	// CPUJoulesPerToken is the same for the processor packages.
	CPUJoulesPerToken *Figure `json:"cpu_joules_per_token,omitempty"`

	// ClientLagSeconds is the longest that benchrow began a request after it was due.
	ClientLagSeconds float64 `json:"client_lag_s"`
	// ClientCores is the processor time that benchrow took meanwhile, in cores; absent if that could not be read.
	ClientCores *float64 `json:"client_cores,omitempty"`
}

// Energy gives the joules for a token of the serving cards or, where they have no meter, of the box or the processors, and says whose they are.
func (p *TrafficPoint) Energy() (_ Figure, whose string) {
	switch {
	case p.JoulesPerToken.Status != Unavailable:
	case p.BoxJoulesPerToken != nil:
		return *p.BoxJoulesPerToken, "whole machine"
	case p.CPUJoulesPerToken != nil:
		return *p.CPUJoulesPerToken, "processors"
	}
	return p.JoulesPerToken, "serving GPUs"
}

// Outcome says in a word whether the limits were met.
func (p *TrafficPoint) Outcome() string {
	switch {
	case p.Met == nil:
		return string(p.Attainment.Status)
	case p.Saturated:
		return "saturated"
	case *p.Met:
		return "met"
	}
	return "missed"
}

// CapacitySentence gives the capacity in words, such as "6 users at 16K tokens within these limits". It is empty without a search.
func (t *Traffic) CapacitySentence() string {
	v, ok := t.Capacity.Get()
	load := short(v) + " requests a second"
	switch {
	case t.Search == "":
		return ""
	case !ok:
		return t.Capacity.String()
	case v == 0:
		load = "not even one user"
	case t.Search == SearchUsers:
		load = TrafficLoad{Users: int(v)}.Name()
	case v == 1:
		load = "1 request a second"
	}
	if t.CapacityAtLeast {
		load = "at least " + load
	}
	return fmt.Sprintf("%s at %s tokens within these limits", load, t.DepthNames())
}

// DepthNames gives the prompts' lengths for reading, such as "512 and 4K".
func (p *TrafficPlan) DepthNames() string {
	names := each.Map(p.Depths, func(depth int) string {
		if depth%1024 == 0 {
			return fmt.Sprint(depth/1024, "K")
		}
		return fmt.Sprint(depth)
	})
	if n := len(names); n > 2 {
		names = []string{strings.Join(names[:n-1], ", "), names[n-1]}
	}
	return strings.Join(names, " and ")
}

// Name is a short name for the load, such as "2.5 req/s" or "6 users".
func (l TrafficLoad) Name() string {
	switch l.Users {
	case 0:
		return exact(l.Rate) + " " + string(RequestsPerSecond)
	case 1:
		return "1 user"
	}
	return fmt.Sprint(l.Users, " users")
}

// String gives the limits in words.
func (s SLO) String() string {
	var parts []string
	if s.TTFTSeconds > 0 {
		parts = append(parts, "TTFT at most "+exact(s.TTFTSeconds)+" s")
	}
	if s.Decode > 0 {
		parts = append(parts, "decode at least "+exact(s.Decode)+" tok/s")
	}
	if s.GapSeconds > 0 {
		parts = append(parts, "no gap above "+exact(s.GapSeconds)+" s")
	}
	return strings.Join(slices.Concat(parts, []string{"for " + short(100*s.Attainment) + "% of requests"}), ", ")
}

func exact(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

// short is [FormatValue] without trailing zeros.
func short(v float64) string {
	rounded, _ := strconv.ParseFloat(FormatValue(v), 64) // it reads all that FormatValue writes
	return exact(rounded)
}
