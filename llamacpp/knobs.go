package llamacpp

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/llamaserver"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
)

// translate adds the engine-neutral settings to the user's flags, and refuses one that those contradict.
func translate(spec *runner.Spec, args arguments) (arguments, error) {
	var added []string
	set := func(value string, flags ...string) {
		for _, flag := range flags {
			if value != "" && value != "0" && !args.Has(flag) {
				added = append(added, flag, value)
			}
		}
	}
	set(string(spec.FlashAttention), "--flash-attn")
	set(string(spec.KVType), "--cache-type-k", "--cache-type-v")
	set(strconv.Itoa(spec.Batch), "--batch-size", "--ubatch-size")
	args.Words = slices.Concat(added, args.Words)
	if flag, want, got := differs(spec, args.Ran(), 0); flag != "" {
		return args, fmt.Errorf("%s is %s, but the engine's own flags give %s; keep one of them", flag, want, got)
	}
	return args, llamaserver.CheckCache(row.KVType(args.Value("--cache-type-v")), args.Switch("--flash-attn"))
}

// differs names the first engine-neutral setting that was asked for and is not in ran. context is 0 if it is not settled.
func differs(spec *runner.Spec, ran row.Ran, context int) (flag, want, got string) {
	var list llamaserver.Settings
	list.Add("--flash-attention", string(spec.FlashAttention), string(ran.FlashAttention))
	list.Add("--kv-type", string(spec.KVType), string(ran.KVType))
	list.AddBatch("--batch", spec.Batch, ran.MicroBatch, context)
	for _, s := range list {
		if s.Got == nil {
			return s.Name, s.Want, "no certain value"
		} else if *s.Got != s.Want {
			return s.Name, s.Want, *s.Got
		}
	}
	return "", "", ""
}

// withoutEffect warns of the user's flags that no request will follow.
func withoutEffect(args arguments, spec *runner.Spec) []row.Finding {
	flags := slices.DeleteFunc(args.overridden(), func(flag string) bool {
		return flag == "--reasoning" && args.Switch(flag) == row.SwitchOf(spec.Think)
	})
	if len(flags) == 0 {
		return nil
	}
	f := row.NewFinding(row.CodeSettingUnread, row.Warning, "/engine/settings",
		fmt.Sprintf("the engine's %s can act only on request bodies from --prompts: every other request is greedy, and sets its own length and reasoning", strings.Join(flags, ", ")))
	f.Cure = "Use --max-tokens and --think, and put samplers into the request bodies of --prompts."
	return []row.Finding{f}
}
