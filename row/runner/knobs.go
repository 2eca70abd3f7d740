package runner

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/row"
)

// knobs gives the engine-neutral settings that a spec asks for.
func (s *Spec) knobs() map[row.Knob]string {
	asked := map[row.Knob]string{row.KnobFlashAttention: string(s.FlashAttention), row.KnobKVType: string(s.KVType), row.KnobThinkLevel: string(s.ThinkLevel)}
	if s.Batch != 0 {
		asked[row.KnobBatch] = strconv.Itoa(s.Batch)
	}
	return asked
}

// spellKnobs writes the settings as rows do.
func (s *Spec) spellKnobs() {
	s.FlashAttention, s.KVType, s.ThinkLevel = lower(s.FlashAttention), lower(s.KVType), lower(s.ThinkLevel)
	if on, err := strconv.ParseBool(string(s.FlashAttention)); err == nil {
		s.FlashAttention = row.SwitchOf(on)
	}
	s.Think = s.Think || s.ThinkLevel != ""
}

func lower[T ~string](v T) T { return T(strings.ToLower(strings.TrimSpace(string(v)))) }

var oneWord = regexp.MustCompile(`^([a-z][a-z0-9_]{0,31})?$`)

func (s *Spec) checkKnobs(reject func(wrong bool, format string, args ...any)) {
	reject(!slices.Contains([]row.Switch{"", row.On, row.Off}, s.FlashAttention), "flash_attention is %q; give on or off, or leave it out for the engine's own choice", s.FlashAttention)
	reject(!oneWord.MatchString(string(s.KVType)), "kv_type is %q; give one type, such as f16, q8_0 or q4_0, and use a sweep for several", s.KVType)
	reject(!oneWord.MatchString(string(s.ThinkLevel)), "think_level is %q; give one level, such as low, medium or high, and use a sweep for several", s.ThinkLevel)
	reject(slices.Contains([]row.ThinkLevel{"none", "off", "false"}, s.ThinkLevel), "think_level is %q; for no reasoning, leave out think_level and think", s.ThinkLevel)
}

// adoptKnobs refuses a setting that the arm would not pass on, and takes those that it settled itself.
func (s *Spec) adoptKnobs(plan *Plan, arms *Spec) error {
	var problems []error
	asked, settled := s.knobs(), arms.knobs()
	for _, knob := range []row.Knob{row.KnobFlashAttention, row.KnobKVType, row.KnobBatch, row.KnobThinkLevel} {
		flag := "--" + strings.ReplaceAll(string(knob), "_", "-")
		switch want := asked[knob]; {
		case want == "":
		case !slices.Contains(plan.Takes, knob):
			problems = append(problems, fmt.Errorf("benchrow cannot pass %[2]s on to this engine (%[1]s); leave it out, and use the engine's own setting if it has one", plan.Kind, flag))
		case settled[knob] != want:
			problems = append(problems, fmt.Errorf("%s is %s, but the engine's own settings give %q; keep one of them", flag, want, settled[knob]))
		}
	}
	s.FlashAttention, s.KVType, s.Batch, s.ThinkLevel = arms.FlashAttention, arms.KVType, arms.Batch, arms.ThinkLevel
	return errors.Join(problems...)
}
