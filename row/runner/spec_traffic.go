package runner

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/benchrow/benchrow/row"
)

// Loads is a list of numbers, or "auto". In a spec it is that word, a number or a list; as text, "1,8".
type Loads struct {
	// List has the loads.
	List []float64
	// Auto searches for the capacity instead.
	Auto bool
}

// IsZero reports whether nothing is asked.
func (l Loads) IsZero() bool { return len(l.List) == 0 && !l.Auto }

// UnmarshalText reads "auto", or numbers with commas between them.
func (l *Loads) UnmarshalText(text []byte) error {
	if *l = (Loads{Auto: strings.EqualFold(strings.TrimSpace(string(text)), "auto")}); l.Auto {
		return nil
	}
	for word := range strings.SplitSeq(string(text), ",") {
		v, ok := positive(word)
		if !ok {
			return errors.New("give numbers above 0, such as 1,8, or the word auto alone")
		}
		l.List = append(l.List, v)
	}
	return nil
}

// UnmarshalJSON reads that text, a number, or a list.
func (l *Loads) UnmarshalJSON(data []byte) error {
	var list []json.RawMessage
	if json.Unmarshal(data, &list) != nil {
		list = []json.RawMessage{data}
	}
	if *l = (Loads{}); len(list) == 0 {
		return nil
	}
	var words []string
	for _, item := range list {
		words = append(words, spelt(item))
	}
	return l.UnmarshalText([]byte(strings.Join(words, ",")))
}

// MarshalJSON writes the word or the list.
func (l Loads) MarshalJSON() ([]byte, error) {
	if l.Auto {
		return json.Marshal("auto")
	}
	return json.Marshal(l.List)
}

// spelt gives a JSON string's text, and any other value as it stands.
func spelt(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

func positive(word string) (float64, bool) {
	v, err := strconv.ParseFloat(strings.TrimSpace(word), 64)
	return v, err == nil && v > 0 && finite(v)
}

// Duration is a time that is written with its unit, such as "90s".
type Duration time.Duration

// UnmarshalText reads a time above 0.
func (d *Duration) UnmarshalText(text []byte) error {
	v, err := time.ParseDuration(strings.ReplaceAll(string(text), " ", ""))
	if err != nil || v <= 0 {
		return errors.New("give a time above 0 with its unit, such as 500ms, 30s or 5m")
	}
	*d = Duration(v)
	return nil
}

// MarshalText writes the time with its unit.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// SLO holds the limits of traffic. In a spec it is a table, or text such as "ttft=2s,decode=20".
type SLO struct {
	// TTFT is the longest wait from when a request was due to its first output.
	TTFT Duration `json:"ttft,omitempty"`
	// Decode is the least rate of its stream, in tokens a second.
	Decode float64 `json:"decode,omitempty"`
	// Gap is the longest pause within its stream.
	Gap Duration `json:"gap,omitempty"`
	// Attainment is the share of requests that must meet them all; default: 0.9.
	Attainment float64 `json:"attainment,omitempty"`
}

// UnmarshalText replaces all limits with those of the text.
func (s *SLO) UnmarshalText(text []byte) error {
	*s = SLO{}
	for pair := range strings.SplitSeq(string(text), ",") {
		name, value, _ := strings.Cut(pair, "=")
		var one SLO
		if err := cmp.Or(one.set(name, value), s.twice(one, name), s.set(name, value)); err != nil {
			return err
		}
	}
	return nil
}

func (s SLO) twice(one SLO, name string) error {
	if min(s.TTFT, one.TTFT) > 0 || min(s.Gap, one.Gap) > 0 || min(s.Decode, one.Decode) > 0 || min(s.Attainment, one.Attainment) > 0 {
		return fmt.Errorf("%s is there twice; name each limit once", strings.TrimSpace(name))
	}
	return nil
}

// UnmarshalJSON reads that text, or lays a table over the limits.
func (s *SLO) UnmarshalJSON(data []byte) error {
	var table map[string]json.RawMessage
	if json.Unmarshal(data, &table) != nil {
		return s.UnmarshalText([]byte(spelt(data)))
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		if err := s.set(name, spelt(table[name])); err != nil {
			return err
		}
	}
	return nil
}

func (s *SLO) set(name, value string) (err error) {
	v, ok := positive(value)
	switch name = strings.ToLower(strings.TrimSpace(name)); name {
	case "ttft":
		err = s.TTFT.UnmarshalText([]byte(value))
	case "gap":
		err = s.Gap.UnmarshalText([]byte(value))
	case "decode":
		if s.Decode = v; !ok {
			err = errors.New("give tokens a second as a number above 0, such as 20")
		}
	case "attainment":
		if s.Attainment = v; !ok || v > 1 {
			err = errors.New("give a share above 0 and up to 1, such as 0.95")
		}
	default:
		return fmt.Errorf("there is no limit %.40q; choose among ttft, decode, gap and attainment, as in ttft=2s,decode=20", name)
	}
	if err != nil {
		return fmt.Errorf("for %s, %w", name, err)
	}
	return nil
}

// The limits of traffic.
const (
	// trafficSlots is the default where the number of requests at once is not known beforehand.
	trafficSlots = 8
	maxLoads     = 32
	// One load may have so many requests, and all together so many requests and bytes of the journal.
	maxLoadRequests    = 20_000
	maxTrafficRequests = 60_000
	maxTrafficBytes    = maxPromptBytes * 3 / 4
)

func (s *Spec) hasTraffic() bool { return !s.Rate.IsZero() || !s.Users.IsZero() }

// Streams lists how many requests at once the spec's workloads send, so that an arm can give its engine enough slots.
func (s Spec) Streams() []int {
	streams := slices.Clone(s.Concurrency)
	for _, users := range s.Users.List {
		streams = append(streams, int(min(users, maxConcurrency)))
	}
	if !s.Rate.IsZero() || s.Users.Auto {
		streams = append(streams, cmp.Or(s.Slots, trafficSlots))
	}
	return streams
}

// trafficPlan gives the traffic of a spec that has its defaults, or nil.
func (s *Spec) trafficPlan() *row.TrafficPlan {
	if !s.hasTraffic() {
		return nil
	}
	slo := s.SLO
	if slo == (SLO{Attainment: slo.Attainment}) {
		slo.TTFT, slo.Decode = Duration(2*time.Second), 10 // MLPerf's for a small model
	}
	p := &row.TrafficPlan{
		DurationSeconds: cmp.Or(time.Duration(s.Duration), time.Minute).Seconds(), Depths: s.Depths,
		SLO: row.SLO{TTFTSeconds: time.Duration(slo.TTFT).Seconds(), Decode: slo.Decode, GapSeconds: time.Duration(slo.Gap).Seconds(), Attainment: cmp.Or(slo.Attainment, 0.9)},
	}
	for _, rate := range s.Rate.List {
		p.Loads = append(p.Loads, row.TrafficLoad{Rate: rate})
	}
	for _, users := range s.Users.List {
		p.Loads = append(p.Loads, row.TrafficLoad{Users: int(users)})
	}
	points := len(p.Loads)
	if s.Rate.Auto {
		p.Search, points = row.SearchRate, points+row.MostSearchPoints
	} else if s.Users.Auto {
		p.Search, points = row.SearchUsers, points+row.MostSearchPoints
	}
	const bytesPerPromptToken, bytesPerRequest = 5.5, 1500
	each := float64(bytesPerRequest + s.MaxTokens*(bytesPerOutputToken+3))
	for _, depth := range s.Depths {
		each += bytesPerPromptToken * float64(depth) / float64(len(s.Depths))
	}
	p.MostRequests = min(maxLoadRequests, int(min(maxTrafficRequests, maxTrafficBytes/each))/points)
	return p
}

func (s *Spec) checkTraffic(reject func(wrong bool, format string, args ...any)) {
	p := s.trafficPlan()
	if p == nil {
		reject(s.Duration != 0 || s.SLO != SLO{}, "duration and slo apply to traffic, and there is none; add --rate or --users")
		return
	}
	if len(p.Loads) > maxLoads {
		reject(true, "rate and users name %d loads, and a row holds at most %d; use auto, or a sweep", len(p.Loads), maxLoads)
		return
	}
	reject(s.Rate.Auto && s.Users.Auto, "a row has one capacity; make either rate or users auto")
	reject(s.Duration < 0 || min(p.SLO.TTFTSeconds, p.SLO.GapSeconds, p.SLO.Decode, p.SLO.Attainment) < 0 || !finite(p.SLO.Decode) || !(p.SLO.Attainment <= 1),
		"duration and the limits of slo must be above 0, and attainment at most 1")
	reject(p.SLO.Decode > 0 && s.MaxTokens < s.Thresholds.LeastDecodeTokens,
		"%d output tokens give no decode rate to hold to its limit; raise max_tokens, or give --slo without decode", s.MaxTokens)
	least := len(p.Loads)
	if p.Search != "" {
		least += 3
		reject(p.MostRequests < 16, "prompts and replies of this length leave a row no room for a search; lower depths or max_tokens, or give the loads as numbers")
	}
	reject(p.DurationSeconds*float64(least) > s.Guard.RuntimeSeconds, "the loads take longer than the %g s that a row may; lower duration, or raise runtime_s under [guard]", s.Guard.RuntimeSeconds)
	for i, rate := range s.Rate.List {
		switch n := math.Round(rate * p.DurationSeconds); {
		case slices.Contains(s.Rate.List[:i], rate):
			reject(true, "rate has %g twice; name each once", rate)
		case !(n >= 1):
			reject(true, "at a rate of %g no request is due in %g s; raise rate or duration", rate, p.DurationSeconds)
		default:
			reject(n > float64(p.MostRequests), "a rate of %g for %g s is %.6g requests, and this row has room for %d at each load; lower duration, rate or depths, or use a sweep", rate, p.DurationSeconds, n, p.MostRequests)
		}
	}
	for i, users := range s.Users.List {
		switch {
		case slices.Contains(s.Users.List[:i], users):
			reject(true, "users has %g twice; name each once", users)
		case users != math.Trunc(users) || users < 1 || users > maxConcurrency:
			reject(true, "one of users is %g; it must be a whole number from 1 to %d", users, maxConcurrency)
		default:
			reject(2*int(users) > p.MostRequests, "%g users ask more than the %d requests that this row has room for at each load; lower users or depths, or use a sweep", users, p.MostRequests)
		}
	}
}
