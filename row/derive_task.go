package row

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/row/workload"
)

func (d *deriver) tasks() {
	asked := map[int][]*weighed{}
	for i := range d.weighed {
		if w := &d.weighed[i]; w.traits.Scored {
			asked[w.Task] = append(asked[w.Task], w)
		}
	}
	for i, plan := range d.plan.Tasks {
		d.row.Tasks = append(d.row.Tasks, d.task(i, plan, asked[i]))
	}
}

func (d *deriver) task(index int, plan TaskPlan, asked []*weighed) Task {
	path := fmt.Sprintf("/tasks/%d", index)
	t := Task{Name: plan.Name, Generator: plan.Generator, SHA256: plan.SHA256, ItemsSHA256: plan.ItemsSHA256, N: len(plan.Items)}
	for _, item := range plan.Items {
		if item.Answer != "" {
			t.Labelled++
		}
	}
	var against bar
	var times []Figure
	for i, w := range asked {
		if i >= len(plan.Items) || w.Repeat != i {
			break
		}
		decision := d.decide(&t, plan, w)
		t.Decisions = append(t.Decisions, decision)
		if w.refusedByEngine() {
			continue
		}
		subject := fmt.Sprintf("task %s, item %d", plan.Name, i+1)
		d.explain(fmt.Sprintf("%s/decisions/%d", path, i), subject, w.content, w.timing)
		against = strongest(append(barsOf(w.content), against)...)
		times = append(times, d.figure(w.Span.Seconds(), Seconds, append(barsOf(w.content, w.timing), d.pausedEnd(w))...))
	}
	if len(t.Decisions) != t.N || len(asked) != t.N {
		against = strongest(against, withheld(CodeEvidenceMissing))
		if d.row.State == Ended && !d.imports() {
			d.note(CodeEvidenceMissing, Error, path, "task %s: its %d items were not each asked once, in order", plan.Name, t.N)
		}
	}
	// A suite asks its checks of every model, also of one that cannot do them.
	unable, severity := withheld, Error
	if d.inSuite(plan) {
		unable, severity = unavailable, Warning
	}
	if why, cure := t.unasked(plan); why != "" && !d.imports() {
		against = strongest(against, unable(CodeItemsRefused))
		d.note(CodeItemsRefused, severity, path, "task %s: %s, so there is no accuracy", t.Name, why)
		d.lastCure(cure)
	} else if t.Refused > 0 && !d.imports() {
		d.note(CodeItemsRefused, Warning, path, "task %s: %d of %d items got no answer within the context or the thinking budget; they count as wrong", t.Name, t.Refused, t.N)
	}
	if d.cutOff(index) {
		against = strongest(against, unable(CodeAnswersUnparsed))
		d.note(CodeAnswersUnparsed, severity, path, "task %s: every reply ran into its limit before it gave an answer, as when a model reasons first, so there is no accuracy and no time to the first answer", t.Name)
		d.lastCure("Add --think, with a --think-budget in which the model can finish.")
	}
	t.Time = Summarize(Seconds, times)
	if d.imports() {
		t.Time.Figure = d.figure(0, Seconds)
	}
	t.JoulesPerDecision, t.NetJoulesPerDecision = d.perWork(energy.Card, d.findWindow(TaskWork, index), JoulesPerDecision)
	t.score(func(value float64, bars ...bar) Figure { return d.figure(value, Ratio, append(bars, against)...) })
	d.incomplete = d.incomplete || against.stands() && (against.status != Unavailable || !d.inSuite(plan))
	d.remarkOnTask(&t, plan, path)
	return t
}

// unasked says why a task's refusals describe the set-up and not the model, if they do.
func (t *Task) unasked(plan TaskPlan) (why, cure string) {
	switch {
	case t.Refused == 0 || t.Refused < t.N:
	case t.Reached == 0 && plan.Generator != "" && plan.Items[0].Kind == workload.KindCall:
		return "the engine turned down every request with tools", "The journal has the engine's reason. Use a model whose chat template takes tools; vLLM and SGLang also need their flags for a tool parser."
	case t.Reached == 0:
		return "the engine turned down every item", "The journal has the engine's reason; if the items are too long, raise --ctx."
	case plan.ThinkBudgetTokens == 0:
		return "the model reasons even with thinking off, and had no budget for it", "Add --think."
	}
	return "", ""
}

// cutOff reports whether a task's replies all ended at their limit without a letter, and some without
// reasoning that could be told apart. The limit then decides the score, and the first text may be reasoning.
func (d *deriver) cutOff(task int) bool {
	// The demo's model never ends a reply, and says so.
	if d.rules < 2 || d.imports() || slices.ContainsFunc(d.seen, func(f Finding) bool { return f.Code == CodeRandomWeights }) {
		return false
	}
	items, unparsed := d.plan.Tasks[task].Items, false
	for i := range d.weighed {
		w := &d.weighed[i]
		if !w.traits.Scored || w.Task != task || w.broken() || w.Repeat < 0 || w.Repeat >= len(items) {
			continue
		}
		if w.Report.Finish != FinishLength || d.lettered(w, items[w.Repeat].Options) || d.valued(w, items[w.Repeat]) {
			return false
		}
		unparsed = unparsed || w.ThinkingBytes == 0
	}
	return unparsed
}

func (d *deriver) lettered(w *weighed, options int) bool {
	return w.Choice != nil && optionIndex(w.Choice.Letter, options) >= 0 && (d.rules < 2 || !d.echoed(w.Request, options))
}

func (d *deriver) valued(w *weighed, item Item) bool {
	return d.rules >= 2 && item.Kind != "" && w.Choice != nil && w.Choice.Value != ""
}

// doubtFirstAnswers withholds the runs' times to the first answer, once a task shows that what passes for it may be reasoning.
func (d *deriver) doubtFirstAnswers() {
	doubt := func(run *Run) {
		if run.FirstAnswer.Status == Verified {
			run.FirstAnswer = figure(0, Seconds, withheld(CodeAnswersUnparsed))
		}
	}
	for task := range d.plan.Tasks {
		if !d.cutOff(task) {
			continue
		}
		for _, runs := range [][]Run{d.row.Runs, d.row.ProbeRuns} {
			for i := range runs {
				doubt(&runs[i])
			}
		}
		for i := range d.row.SpareRuns {
			doubt(&d.row.SpareRuns[i].Run)
		}
		return
	}
}

// answered counts the labelled items that got a letter.
func (t *Task) answered() (n int) {
	for _, decision := range t.Decisions {
		if decision.Answer != "" && decision.Letter != "" {
			n++
		}
	}
	return n
}

// refusedByEngine reports whether the engine turned the request down, as against failing at it.
func (q *Request) refusedByEngine() bool { return q.HTTPStatus == 400 || q.HTTPStatus == 413 }

// decide counts one item in a task.
func (d *deriver) decide(t *Task, plan TaskPlan, w *weighed) Decision {
	decision := Decision{Item: plan.Items[w.Repeat]}
	refuse := func(reason string) {
		decision.Outcome = OutcomeRefused
		t.Refused++
		i := slices.IndexFunc(t.RefusedByReason, func(r Refusals) bool { return r.Reason == reason })
		if i < 0 {
			i, t.RefusedByReason = len(t.RefusedByReason), append(t.RefusedByReason, Refusals{Reason: reason})
		}
		t.RefusedByReason[i].Count++
	}
	switch {
	case w.refusedByEngine():
		refuse(fmt.Sprintf("http-%d", w.HTTPStatus))
		return decision
	case w.Error != "" || w.Report.Finish == "":
		decision.Outcome = OutcomeError
		t.Errors++
		return decision
	case d.lettered(w, decision.Options):
		decision.Outcome, decision.Letter = OutcomeAnswered, w.Choice.Letter
		var floored int
		decision.Probabilities, floored = w.Choice.probabilities(decision.Options, d.limits.LetterFloor)
		t.FlooredLetters += floored
		t.FlooredRows += min(floored, 1)
	case d.valued(w, decision.Item):
		decision.Outcome, decision.Value, decision.Failed = OutcomeAnswered, w.Choice.Value, w.Choice.Failed
	case w.ThinkingBytes > 0 && w.FirstAnswerChunk == nil && w.Report.Finish != FinishStop:
		refuse("think-budget")
	default:
		decision.Outcome = OutcomeUnparsed
		t.Unparsed++
	}
	t.Reached++
	if n := w.Report.PromptTokens; n != nil {
		t.PromptTokens += *n
	}
	if n := w.Report.OutputTokens; n != nil {
		t.OutputTokens += *n
	}
	return decision
}

// score makes accuracy and calibration from a task's decisions.
func (t *Task) score(ratio func(value float64, bars ...bar) Figure) {
	bins := make([]Bin, 10)
	correct, brier := 0, 0.0
	for _, decision := range t.Decisions {
		if decision.Answer == "" || decision.Outcome != OutcomeAnswered {
			continue
		}
		right := 0
		if decision.Right() {
			right = 1
		}
		correct += right
		chosen := optionIndex(decision.Letter, len(decision.Probabilities))
		if chosen < 0 {
			continue
		}
		for i, p := range decision.Probabilities {
			if i == optionIndex(decision.Answer, decision.Options) {
				p--
			}
			brier += p * p
		}
		p := decision.Probabilities[chosen]
		bin := &bins[min(max(int(p*10), 0), 9)]
		bin.N, bin.Correct, bin.SumP = bin.N+1, bin.Correct+right, bin.SumP+p
		t.Calibrated++
	}
	var gaps float64
	for i := range bins {
		bin := &bins[i]
		bin.Low, bin.High = float64(i)/10, float64(i+1)/10
		if n := float64(bin.N); n > 0 {
			bin.MeanP, bin.Accuracy = new(bin.SumP/n), new(float64(bin.Correct)/n)
			bin.Gap = new(*bin.MeanP - *bin.Accuracy)
			gaps += n * math.Abs(*bin.Gap)
		}
	}

	var unlabelled, uncalibrated bar
	switch {
	case t.Labelled == 0:
		unlabelled = unavailable(CodeNotMeasured)
	case len(t.Decisions) > 0 && !slices.ContainsFunc(t.Decisions, func(d Decision) bool { return d.Kind == "" }):
		uncalibrated = unavailable(CodeNotMeasured) // only letters have probabilities
	case t.answered() == 0:
		uncalibrated = withheld(CodeAnswersUnparsed)
	case t.Calibrated == 0:
		uncalibrated = unavailable(CodeNoLogprobs)
	}
	t.Accuracy = ratio(float64(correct)/float64(t.Labelled), unlabelled)
	t.Brier = ratio(brier/float64(t.Calibrated), unlabelled, uncalibrated)
	t.CalibrationError = ratio(gaps/float64(t.Calibrated), unlabelled, uncalibrated)
	if t.Accuracy.Status == Verified {
		t.Correct, t.AccuracyInterval = &correct, new(wilson(correct, t.Labelled))
		t.Parts = t.parts()
	}
	if t.Brier.Status == Verified {
		t.Reliability = bins
	}
}

// asksFor names what answers a task's items.
func (p TaskPlan) asksFor() string {
	var names []string
	for _, item := range p.Items {
		if name := cmp.Or(string(item.Kind), "option's letter"); len(names) < 3 && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

func (d *deriver) remarkOnTask(t *Task, plan TaskPlan, path string) {
	if d.imports() {
		return
	}
	d.remarkOnKey(plan, path)
	if t.Unparsed > 0 && t.Accuracy.Reason != CodeAnswersUnparsed {
		d.note(CodeAnswersUnparsed, Warning, path, "task %s: %d of %d answers give no %s as their answer; they count as wrong and stay out of calibration", t.Name, t.Unparsed, t.N, plan.asksFor())
	}
	if t.Brier.Reason == CodeNoLogprobs {
		d.note(CodeNoLogprobs, Info, path+"/brier", "task %s: the engine gave no log probabilities, so there is no calibration", t.Name)
	}
	if answered := t.answered(); d.rules >= 2 && t.Calibrated > 0 && t.Calibrated < answered {
		d.note(CodeNoLogprobs, Warning, path+"/brier", "task %s: only %d of %d answers came with log probabilities, and calibration rests on those alone", t.Name, t.Calibrated, answered)
		d.lastCure("Turn speculation off: drafted tokens come without alternatives.")
	}
	if accuracy, ok := t.Accuracy.Get(); ok && accuracy < plan.LeastAccuracy {
		d.incomplete = true
		d.note(CodeAccuracyLow, Error, path+"/accuracy", "task %s: the accuracy is %s, below the spec's least of %g", t.Name, FormatValue(accuracy), plan.LeastAccuracy)
	}
}
