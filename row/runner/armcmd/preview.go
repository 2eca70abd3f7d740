package armcmd

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/present"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
)

func showPreview(cmd *cli.Command, p *runner.Preview) (err error) {
	if cmd.Bool("json") {
		err = command.PrintJSON(command.Stdout(cmd), p)
	} else {
		printPreview(command.Stdout(cmd), p)
	}
	if err != nil || p.Refused {
		return command.Fail(err)
	}
	return nil
}

func printPreview(w io.Writer, p *runner.Preview) {
	r, plan := p.Row, &p.Plan
	table := [][]string{{"row", r.ID + ", in " + p.Dir}, {"model", strings.TrimSpace(r.Model.Name + " " + r.Model.Quantization)}}
	add := func(name, format string, args ...any) {
		table = append(table, []string{name, fmt.Sprintf(format, args...)})
	}
	if r.Simulated {
		add("simulated", "yes")
	}
	if plan.URL != "" {
		add("engine", "already running at %s", plan.URL)
	} else {
		add("engine", "%s", plain.Command(plan.Command))
		add("environment", "%s", plain.Command(plan.Env))
	}
	for _, l := range plan.Lines {
		add("", "%s: %s", l.Name, l.Text)
	}
	if env := plan.Variables.Env; len(env) > 0 {
		add("inherited", "%s", plain.Command(env))
	}
	if c := r.Load.CompileCache; c != "" {
		add("compile cache", "%s", c)
	}
	add("context", "%d tokens", plan.Options.ContextTokens)
	if s := plan.Suite; s != nil {
		add("suite", "%s", row.Suite{Name: s.Name, Version: s.Version})
		if s.ContextTokens > 0 {
			add("", "without the parts that do not fit the context of %d tokens", s.ContextTokens)
		}
	}
	add("GPUs", "%s", joinOr(r.Residency.Cards, "none"))
	add("meters", "%s", joinOr(each.Map(p.Meters, func(s energy.Source) string { return present.Name(s.Kind) + " " + cmp.Or(s.Name, s.ID) }), "none"))
	add("required", "%s", joinOr(r.Require, "nothing"))
	for _, set := range r.Fences {
		for _, proof := range set.Proofs {
			add("isolation", "%s: %s", present.Name(proof.Fence), proof.State)
		}
	}
	if r.Admission != nil {
		add("memory", "%s", r.Admission.Reason)
	}
	var bytes int64
	counted := map[string]bool{}
	for _, pin := range r.Identity.Pins {
		if !counted[pin.RealPath] { // a link and its target are one file
			counted[pin.RealPath], bytes = true, bytes+pin.SizeBytes
		}
	}
	add("hashed", "%d files, %s", len(r.Identity.Pins), plain.Bytes(bytes))
	add("prompts", "%d: %s", r.Prompts.Count, promptSet(r))
	const shown = 10
	for _, prompt := range p.Prompts[:min(shown, len(p.Prompts))] {
		name := prompt.Name
		if prompt.Group != "" {
			name += " in " + prompt.Group
		}
		if n := len(prompt.Messages); n > 1 {
			name += fmt.Sprintf(" (%d messages)", n)
		}
		if parts := prompt.Parts(); parts != "" {
			name += " with " + plain.Clip(parts, 30)
		}
		add("", "%s: %s", name, describeChat(prompt.Messages))
	}
	if len(p.Prompts) > shown {
		add("", "and %d more", len(p.Prompts)-shown)
	}
	if s := plan.Sessions; s != nil {
		add("sessions", "%d of %d turns, opening at %d tokens", s.Sessions, s.Turns, s.Depth)
	}
	for _, g := range plan.Groups {
		if g.Workload == row.WorkloadDomain {
			add("domain", "%s: %d prompts", g.Group, g.Runs)
		}
	}
	if f := plan.Fidelity; f != nil && f.Mode == row.FidelityRecord {
		add("fidelity", "a reference of %d prompts", f.Prompts)
	} else if f != nil {
		add("fidelity", "%d replies from the %s of %s", f.Prompts, f.Mode, f.Reference.ID)
	}
	for _, check := range plan.Tasks[len(p.Tasks):] {
		add("check", "%s: %d items, digest %s", check.Name, len(check.Items), check.ItemsSHA256.Short())
	}
	previewTraffic(add, plan)
	for i, task := range p.Tasks {
		add("task", "%s: %d items, digest %s", task.Name, len(task.Items), plan.Tasks[i].ItemsSHA256.Short())
		if task.Layout != "" {
			add("", "in the layout of %s", task.Layout)
		}
		if len(task.Ignored) > 0 {
			add("", "ignored columns: %s", strings.Join(task.Ignored, ", "))
		}
		for _, item := range task.Items[:min(shown, len(task.Items))] {
			add("", "%s", describeItem(item))
		}
		if len(task.Items) > shown {
			add("", "and %d more; --json lists every answer", len(task.Items)-shown)
		}
	}
	command.PrintTable(w, table)
	if len(r.Findings) > 0 {
		fmt.Fprintln(w)
		PrintFindings(w, r.Findings)
	}
	if p.Refused {
		fmt.Fprintln(w, "\nThe row would be refused. Nothing was launched or written.")
	} else {
		fmt.Fprintln(w, "\nThe preflight passed. Nothing was launched or written.")
	}
}

func describeChat(chat []workload.Message) string {
	const shown = 3
	if len(chat) == 1 && chat[0].Role == "user" {
		return fmt.Sprintf("%q", plain.Clip(chat[0].Content, 60))
	}
	var turns []string
	for _, m := range chat[:min(shown, len(chat))] {
		turns = append(turns, fmt.Sprintf("%s %q", plain.Clip(m.Role, 20), plain.Clip(m.Content, 30)))
	}
	if len(chat) > shown {
		turns = append(turns, "...")
	}
	return strings.Join(turns, ", ")
}

func describeItem(item workload.Item) string {
	answer := "unlabelled"
	if item.Kind != "" {
		if len(item.Accepted) > 0 {
			answer = fmt.Sprintf("answer %q", plain.Clip(strings.Join(item.Accepted, " | "), 60))
		}
		return fmt.Sprintf("%q: a %s, %s", plain.Clip(item.Question, 50), item.Kind, answer)
	}
	if item.Answer != nil {
		answer = fmt.Sprintf("answer %s, %q", item.Letters()[*item.Answer], plain.Clip(item.Options[*item.Answer], 30))
	}
	return fmt.Sprintf("%q: %d options, %s", plain.Clip(item.Question, 50), len(item.Options), answer)
}
