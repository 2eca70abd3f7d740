package legacy

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/sandbox"
)

var windowLine = regexp.MustCompile(`window up to (\d{1,4}) tokens`)

// strataCeiling recovers the ceiling, of which the format states only multiples.
// It takes the median over the runs, so that one wrong run stands out.
func strataCeiling(root node) (window int, roundsPerSecond float64) {
	if m := windowLine.FindStringSubmatch(root.get("zero_doorbell_line").text()); m != nil {
		window, _ = strconv.Atoi(m[1])
	}
	var byWindow, byRound []float64
	for _, run := range root.get("runs").items() {
		byWindow = append(byWindow, run.get("void_above_window_x_ceiling").number()/float64(window))
		byRound = append(byRound, run.get("void_above_tpr_x_ceiling").number()/run.get("tokens_per_round_derived").number())
	}
	if rounds := typical(byWindow); known(rounds) {
		return window, rounds
	}
	return window, typical(byRound)
}

func strataSource(n node) row.Source {
	s := row.Source{When: row.AtStart, Commit: n.get("expected_commit").text()}
	s.Tree = identity.Tree{Path: n.get("src").text(), Head: n.get("git_head").text()}
	s.Tree.Git = s.Tree.Head != ""
	if exe := n.get("exe").text(); exe != "" {
		s.Build = &identity.Build{
			Executable: exe, RealPath: n.get("exe_realpath").text(),
			CMakeCache: n.get("cmake_cache").text(), CMakeHome: n.get("cmake_home").text(), Source: s.Tree.Path,
		}
	}
	return s
}

func (a *auditor) strata(root node) {
	runs := root.get("runs").items()
	a.strataBuild(root.get("engine_identity"))
	a.strataPrompts(root.get("identity"), runs)
	a.follows(root.get("end_status", "runs"), float64(len(runs)), "counting the runs")
	if state := root.get("state").text(); state != string(row.Ended) {
		a.note(row.CodeInterrupted, row.Warning, "/state", "the row's state is %.40q, so no figure stands", state)
	} else if rc := root.get("inner_rc"); known(rc.number()) && rc.number() != 0 {
		a.note(row.CodeEngineFailed, row.Error, rc.path, "the row says that it ended, but inner_rc is %g", rc.number())
	}
	if !slices.Contains(root.get("fences_held").texts(), string(sandbox.NetNS)) {
		a.note(row.CodeFenceOpen, row.Warning, "/fences_held", "fences_held does not list netns")
	}

	window, rounds := strataCeiling(root)
	for _, run := range runs {
		perRound := run.get("tokens_per_round_derived")
		byRound, byWindow := run.get("void_above_tpr_x_ceiling"), run.get("void_above_window_x_ceiling")
		a.follows(byRound, perRound.number()*rounds, fmt.Sprintf("tokens per round x %.4g rounds/s", rounds))
		if window > 0 {
			a.follows(byWindow, float64(window)*rounds, fmt.Sprintf("the window of %d x %.4g rounds/s", window, rounds))
		}
		if n := perRound.number(); n < 1 || window > 0 && n > float64(window) {
			a.note(row.CodeDerivationMismatch, row.Error, perRound.path, "a round yields from one token up to the window, not %g", n)
		}
		// decode is a sentence until the publisher has recounted.
		limits := row.Limits{RoundCeiling: optional(byRound.number()), WindowCeiling: optional(byWindow.number())}
		if why, above := limits.Exceeded(leadingNumber(run.get("decode").peek())); above {
			a.note(row.CodeAboveCeiling, row.Error, run.path+"/decode", "%s", why)
		}
	}
}

// leadingNumber reads a number, or a string that opens with one, such as "212.4 tok/s".
func leadingNumber(n node) float64 {
	word, _, _ := strings.Cut(n.text(), " ")
	if f, err := strconv.ParseFloat(word, 64); err == nil && f >= 0 && f <= largest {
		return f
	}
	return n.number()
}

func (a *auditor) strataBuild(n node) {
	s := strataSource(n)
	given := func(keys ...string) bool {
		return !slices.ContainsFunc(keys, func(key string) bool { return !n.get(key).stated() })
	}
	before := len(a.Findings)
	if given("git_head", "expected_commit") && !s.Tree.At(s.Commit) {
		a.note(row.CodeTreeDirty, row.Error, n.path+"/git_head", "HEAD is %.64s, not the expected commit %.64s", s.Tree.Head, s.Commit)
	}
	if given("cmake_home", "src") && s.Build != nil && s.Build.Match() == identity.BuildOtherTree {
		a.note(row.CodeBuildMismatch, row.Error, n.path+"/cmake_home", "the engine was built from %.200s, not from %.200s", s.Build.CMakeHome, s.Tree.Path)
	}
	if n.get("ok").isFalse() && len(a.Findings) == before {
		a.note(row.CodeBuildMismatch, row.Error, n.path+"/ok", "the publisher's own check failed: %.200s", n.get("why").text())
	}
}

func (a *auditor) strataPrompts(tally node, runs []node) {
	equal, sent := 0, map[identity.Digest]bool{}
	for _, run := range runs {
		switch check := run.get("identity"); {
		case check.text() == "ok":
			equal++
		case check.stated():
			a.note(row.CodePromptMismatch, row.Error, check.path, "the prompt's digest is not the reference row's: %.80s", check.text())
		}
		prompt := run.get("prompt_sha256")
		digest, err := identity.ParseDigest(prompt.text())
		if !prompt.expect(err == nil, "a SHA-256 digest") {
			continue
		}
		if sent[digest] {
			a.note(row.CodePromptCached, row.Warning, prompt.path, "an earlier run sent the same prompt")
		}
		sent[digest] = true
	}
	var stated, of int
	if _, err := fmt.Sscanf(tally.text(), "%d/%d", &stated, &of); err != nil {
		return
	}
	a.Recomputed++
	// A row that stopped early has fewer runs than digests.
	if stated < equal || (of == len(runs) && stated != equal) {
		a.note(row.CodeDerivationMismatch, row.Error, tally.path, "identity is %d/%d, but %d of %d runs say ok", stated, of, equal, len(runs))
	}
}

func (c *converter) strata(root node) {
	start := row.Start{ID: root.get("row_id").text(), Kind: root.get("kind").text(), Label: root.get("label").text()}
	if _, err := fmt.Sscanf(root.peek().get("thp").text(), "enabled=%s defrag=%s", &start.Host.THPEnabled, &start.Host.THPDefrag); err != nil {
		start.Host = identity.Host{}
	}
	c.open(start)

	plan := &row.Plan{}
	args := root.get("strata_line", "pinned").texts()
	if len(args) > 0 {
		plan.Options.EngineArgs = args
	}
	if exe := root.get("engine_identity", "exe").text(); exe != "" {
		plan.Command = append([]string{exe}, args...)
	}
	after := func(flag string) string {
		if i := slices.Index(args, flag); i >= 0 && i+1 < len(args) {
			return args[i+1]
		}
		return ""
	}
	weights := after("--native")
	plan.Model.Name = weights[strings.LastIndex(weights, "/")+1:]
	if tokens, err := strconv.ParseUint(after("--max-context"), 10, 31); err == nil {
		plan.Options.ContextTokens = int(tokens)
	}
	for _, variable := range root.get("engine_env").members() {
		if value := variable.text(); value != "" {
			plan.Options.Env = append(plan.Options.Env, variable.key+"="+value)
		}
	}
	window, rounds := strataCeiling(root.peek())
	if known(rounds) && rounds > 0 {
		plan.Ceiling = row.CeilingSpec{RoundsPerSecond: rounds, WindowTokens: window}
	}
	c.add(c.started, row.Event{Plan: plan})
	if n := root.get("engine_identity"); n.present() {
		c.add(c.started, row.Event{Source: new(strataSource(n))})
	}
	if pid := root.get("inner_pid").count(); pid != nil {
		c.add(c.started, row.Event{Launch: &row.Launch{PID: *pid}})
	}

	// The format has no times for its runs.
	for i, run := range root.get("runs").items() {
		c.indexes[run.path] = i
		q := &row.Request{Ask: row.Ask{Workload: row.WorkloadLadder, Repeat: orZero(run.get("repeat").count())}}
		q.Report.PromptTokens = run.get("prompt_tokens").count()
		if k, found := strings.CutSuffix(run.peek().get("ctx").text(), "K"); found {
			if n, err := strconv.ParseUint(k, 10, 20); err == nil {
				if q.Depth = int(n) * 1024; n == 128 {
					q.Depth = 128_000 // what the format's harness sends, to leave room in a context of 128 x 1024
				}
			}
		}
		if digest, err := identity.ParseDigest(run.peek().get("prompt_sha256").text()); err == nil {
			run.get("prompt_sha256").take()
			q.PromptSHA256, plan.Prompts = digest, append(plan.Prompts, digest)
		}
		c.add(c.started, row.Event{Request: q})
	}

	ended := c.timeOf(root.get("written"))
	claim := &row.Claim{When: row.AtClose, WindowTokens: window}
	claim.Residency = residency.Claim{Verdict: residency.Unknown, Detail: root.get("zero_doorbell_line").text()}
	if v := residency.Verdict(root.peek().get("residency").text()); v == residency.Whole || v == residency.Partial {
		claim.Residency.Verdict = v
	}
	c.add(ended, row.Event{Claim: claim})
	if code := root.get("inner_rc").count(); code != nil {
		c.add(ended, row.Event{Exit: &sandbox.Exit{Code: code}})
	}
	end := row.End{State: row.Aborted, LastPhase: row.Phase(root.get("last_phase").text())}
	if state := row.State(root.peek().get("state").text()); state == row.Ended || state == row.Refused {
		end.State = state
	}
	c.close(ended, end)
}
