package legacy

import (
	"cmp"
	"slices"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
)

func (c *converter) ollama(root node) {
	c.cards = readRoster(root.peek())
	c.open(row.Start{ID: root.get("arm_id").text(), Kind: "ollama", Harness: row.Harness{Command: root.get("argv").texts()}})
	details := root.get("tag", "details")
	plan := &row.Plan{
		URL: root.get("host").text(),
		Model: row.Model{
			Name: root.get("model").text(), Architecture: details.get("family").text(), Quantization: details.get("quantization_level").text(),
			WeightsBytes: orZero(root.get("tag", "size").scaled(1)), TrainedContextTokens: orZero(details.get("context_length").count()),
		},
		Options: row.Options{
			ContextTokens: orZero(root.get("num_ctx").count()),
			MaxTokens:     orZero(root.get("probes", "decode", "num_predict").count()),
			Think:         root.peek().get("think").text() == "on",
		},
		ExpectedGPUBytes: orZero(root.get("pin", "store_bytes").scaled(1)),
	}
	c.add(c.started, row.Event{Plan: plan})
	cards := &row.Cards{Unmetered: []string{"the source has each window's totals, but no samples"}}
	for _, card := range c.cards.cards {
		if card.UUID == c.cards.main || !oneCardRule.MatchString(root.peek().get("pin", "rule").text()) {
			cards.Chosen = append(cards.Chosen, card.UUID)
		}
	}
	c.add(c.started, row.Event{Cards: cards})
	if d := demand(root); d != nil {
		c.add(c.started, row.Event{Demand: d})
	}

	c.posture(root.get("posture_before"), root.get("posture_othercard_before"), row.Posture{When: row.AtStart, UPS: ups(root.get("ups_before"))})
	c.boards(root.get("baseline", "bench_memory"), c.cards.readBoards(root.get("baseline", "boards")), row.AtStart)
	c.window(root.get("idle_preload", "window_epoch"), row.IdleBeforeLoad, 0)
	loaded := root.get("pin", "bench_memory_after")
	c.boards(loaded, c.cards.readProcesses(loaded), row.AtReady)
	c.add(c.timeOf(loaded.get("stamp")), row.Event{Claim: &row.Claim{
		When: row.AtReady, Version: root.get("ollama_version").text(), Residency: engineClaim(root.get("pin")),
	}})
	c.tasks(root, plan)
	c.probes(root.get("probes"))
	c.posture(root.get("postflight", "posture_after"), node{}, row.Posture{When: row.AtClose})
	unloaded := root.get("postflight", "after_unload")
	c.boards(unloaded.get("bench_memory"), c.cards.readBoards(unloaded.get("rows")), row.AfterUnload)

	end := row.End{State: row.Ended, LastPhase: row.PhaseDone}
	if root.peek().get("ended").time().IsZero() {
		end = row.End{State: row.Aborted, LastPhase: row.PhaseMeasure}
	}
	c.close(c.timeOf(root.get("ended")), end)
}

func ups(n node) *energy.State {
	if !n.get("available").isTrue() {
		return nil
	}
	return &energy.State{
		Status: n.get("ups.status").text(), LoadPercent: optional(n.get("load_pct").number()), RealPowerWatts: optional(n.get("ups.realpower").number()),
	}
}

// posture adds a full reading of the main card, and of another if it is given.
func (c *converter) posture(n, other node, p row.Posture) {
	var read []residency.Card
	if card := n.get("card"); card.present() {
		read = append(read, readPosture(c.cards.identify(card, ""), card))
	}
	if other.present() {
		read = append(read, readPosture(c.cards.identify(other, c.cards.main), other))
	}
	if len(read) == 0 && p.UPS == nil {
		return
	}
	p.Snapshot = c.cards.snapshot(read...)
	p.Snapshot.DriverVersion = n.get("card", "driver_version").text()
	c.add(c.timeOf(n.get("stamp")), row.Event{Posture: &p})
}

// boards adds a short reading of every card, taken with a reading of the engine's memory.
func (c *converter) boards(memory node, read []residency.Card, when row.Moment) {
	if len(read) == 0 {
		return
	}
	p := &row.Posture{When: when, Snapshot: c.cards.snapshot(read...)}
	for _, n := range memory.get("cgroup_pids").items() {
		if pid := n.count(); pid != nil {
			p.EnginePIDs = append(p.EnginePIDs, *pid)
		}
	}
	c.add(c.timeOf(memory.get("stamp")), row.Event{Posture: p})
}

func (c *converter) window(epochs node, purpose row.Purpose, task int) {
	if ends := epochs.items(); len(ends) == 2 {
		if span, ok := c.span(ends[0], ends[1]); ok {
			c.add(c.started.Add(span.To), row.Event{Window: &row.Window{Purpose: purpose, Task: task, Span: span}})
		}
	}
}

// tasks plans each task with as many items as it had. The format keeps no
// single decision, so there are no requests.
func (c *converter) tasks(root node, plan *row.Plan) {
	itemsLeft := 100_000
	for i, n := range root.get("tasks_run").members() {
		c.indexes[n.path] = i
		task := row.TaskPlan{Name: n.key, ThinkBudgetTokens: orZero(root.get("think_budget").count())}
		if items := orZero(n.peek().get("summary", "n").count()); items <= itemsLeft {
			task.Items, itemsLeft = make([]row.Item, items), itemsLeft-items
		}
		plan.Tasks = append(plan.Tasks, task)
		c.posture(n.get("posture_start"), node{}, row.Posture{When: row.BeforeWorkload, Workload: row.WorkloadTask})
		c.window(n.get("board_idle_window_epoch"), row.IdleResident, i)
		c.window(n.get("board_task_window_epoch"), row.TaskWork, i)
		c.posture(n.get("posture_end"), node{}, row.Posture{When: row.AfterWorkload, Workload: row.WorkloadTask})
	}
}

func (c *converter) probes(probes node) {
	type sent struct {
		path    string
		request *row.Request
	}
	var all []sent
	var last time.Duration
	for _, workload := range []row.Workload{row.WorkloadDecode, row.WorkloadPrefill, row.WorkloadTTFT} {
		probe := probes.get(string(workload))
		runs := probe.get("runs").items()
		ask := row.Ask{Workload: workload}
		if prompt := probe.peek().get("prompt"); len(runs) > 0 && prompt.stated() && prompt.text() != "" {
			ask.PromptSHA256 = identity.Sum([]byte(prompt.text()))
			c.add(c.started, row.Event{Text: &row.Text{SHA256: ask.PromptSHA256, Body: probe.get("prompt").text()}})
		}
		for i, run := range runs {
			ask.Repeat = i
			q := &row.Request{Ask: ask, MaxTokens: orZero(probe.get("num_predict").count()), Report: report(run)}
			var timed bool
			if q.Span, timed = c.span(run.get("start_epoch"), run.get("end_epoch")); !timed {
				q.Span = energy.Span{From: last, To: last}
			}
			all, last = append(all, sent{run.path, q}), q.Span.To
		}
	}
	slices.SortStableFunc(all, func(a, b sent) int { return cmp.Compare(a.request.Span.To, b.request.Span.To) })
	for i, s := range all {
		c.indexes[s.path] = i
		c.add(c.started.Add(s.request.Span.To), row.Event{Request: s.request})
	}
}

func report(run node) row.Report {
	r := row.Report{
		Finish:       row.Finish(run.get("done_reason").text()),
		PromptTokens: run.get("prompt_eval_count").count(), OutputTokens: run.get("eval_count").count(),
		PromptSeconds: optional(promptSeconds(run)), DecodeSeconds: optional(run.get("eval_s").number()),
		LoadSeconds: optional(run.get("load_s").number()),
	}
	if r.LoadSeconds == nil {
		r.LoadSeconds = optional(run.get("server_load_ms").number() / 1000)
	}
	return r
}
