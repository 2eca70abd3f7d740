package sweep

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/program"
)

// Commands returns a POSIX shell command for each row, in running order, and
// the command that summarises them. benchrow is the path of that program. Each
// does what [Sweep.RunRow] does, from a copy of the plan that is saved in dir.
func (s *Sweep) Commands(dir, benchrow string) (rows []string, summarize string, err error) {
	_, common, err := s.commandFor(dir, benchrow)
	if err != nil {
		return nil, "", err
	}
	return each.Map(s.jobs(), func(j job) string { return common + " --row " + j.ID }), common + " --summarize", nil
}

func (s *Sweep) commandFor(dir, benchrow string) (folder, string, error) {
	f, err := locate(dir)
	if err != nil {
		return "", "", err
	}
	if text := string(f) + benchrow; plain.Text(text) != text {
		return "", "", errors.New("a path with a control character cannot stand in a command of one line; choose another folder")
	}
	if slices.ContainsFunc(s.plan.Cells, func(c cell) bool { return c.unstored != nil }) {
		return "", "", errors.New("the saved plan would keep the arguments of a meter's command, which may hold a secret; put the command into a script, and name that as exec:SCRIPT")
	}
	if f, err = create(dir); err != nil {
		return "", "", err
	}
	saved, err := s.save(f)
	return f, plain.Command([]string{benchrow, "sweep", saved, "--out", string(f)}), err
}

// slurmOptions is the table slurm of a sweep's file.
type slurmOptions struct {
	Gres    string   `json:"gres,omitempty"`
	Options []string `json:"options,omitempty"`
}

// Submission is what was handed to Slurm.
type Submission struct {
	// Rows are the ids of the rows that were not finished, in the order of the arrays' tasks.
	Rows []string `json:"rows"`
	// Arrays are the job ids of the arrays. There are several if the rows exceed MaxArraySize, and scores of fidelity wait in their own.
	Arrays []string `json:"arrays"`
	// Closing is the id of the job that summarises the sweep, however the rows end.
	Closing string `json:"closing"`
}

// Submit hands the rows that are not finished to Slurm, each on a node of its
// own, with a last job that summarises them. The nodes must see dir and the
// program benchrow at the same paths. The options go to sbatch, after the file's.
func (s *Sweep) Submit(ctx context.Context, dir, benchrow string, options ...string) (*Submission, error) {
	if err := checkSlurmArguments(options); err != nil {
		return nil, err
	}
	options = slices.Concat(s.plan.Slurm.Options, options)
	sbatch, err := program.Find("sbatch")
	if err != nil {
		return nil, errors.New("sbatch is not on PATH; submit from a machine with Slurm's client, or print the commands for another scheduler")
	}
	most, err := arrayLimit(ctx)
	if err != nil {
		return nil, err
	}
	statuses, err := s.Status(ctx, dir)
	if err != nil {
		return nil, err
	}
	f, common, err := s.commandFor(dir, benchrow)
	if err != nil {
		return nil, err
	}
	// Slurm expands patterns in the whole path, and a backslash anywhere turns that off.
	if strings.Contains(string(f), `\`) {
		return nil, errors.New("sbatch cannot write logs to a path with a backslash; choose another folder")
	}
	logs := "--output=" + strings.ReplaceAll(f.path("logs", "slurm-"), "%", "%%")
	sub := &Submission{Rows: []string{}, Arrays: []string{}}
	first := 0 // of the rows, those that need no reference
	for _, status := range statuses {
		if status.State == Finished {
			continue
		}
		if sub.Rows = append(sub.Rows, status.ID); !status.Role.scores() {
			first++
		}
	}
	submit := func(script string, own, last []string) (string, error) {
		shared := []string{"--parsable", "--nodes=1", "--ntasks=1", "--requeue", "--open-mode=append", "--chdir=" + string(f)}
		cmd := exec.CommandContext(ctx, sbatch, slices.Concat(shared, own, last)...)
		cmd.Stdin = strings.NewReader("#!/bin/sh\n" + script + "\n")
		out, err := output(cmd)
		id := jobID.FindStringSubmatch(out)
		if err == nil && id == nil {
			err = fmt.Errorf("sbatch gave no job id: %q", plain.Clip(out, 200))
		}
		if err != nil && len(sub.Arrays) > 0 {
			err = fmt.Errorf("%w\nsome rows are already queued; let them run, or `scancel %s`", err, strings.Join(sub.Arrays, " "))
		}
		if err != nil {
			return "", err
		}
		return id[1], nil
	}

	own := []string{"--job-name=" + s.plan.Name, "--exclusive", logs + "%A_%a.log"}
	if gres := s.gres(); gres != "none" {
		own = append(own, "--gres="+gres)
	}
	// An exclusive job still gets only the site's default memory.
	if !slices.ContainsFunc(options, func(o string) bool { return asksFor(o, "mem") }) {
		own = append(own, "--mem=0")
	}
	own = append(own, options...)
	var after []string
	for _, stage := range [][]string{sub.Rows[:first], sub.Rows[first:]} {
		for ids := range slices.Chunk(stage, most) {
			// With exec, Slurm's signal on a requeue reaches benchrow, which closes the row in order.
			script := fmt.Sprintf("set -- %s\nshift \"${SLURM_ARRAY_TASK_ID:?}\"\nexec %s --row \"$1\"", strings.Join(ids, " "), common)
			id, err := submit(script, own, append([]string{fmt.Sprintf("--array=0-%d", len(ids)-1)}, after...))
			if err != nil {
				return nil, err
			}
			sub.Arrays = append(sub.Arrays, id)
		}
		if len(sub.Arrays) > 0 {
			after = []string{"--dependency=afterany:" + strings.Join(sub.Arrays, ":")}
		}
	}
	// The summary needs the account and the partition, but none of the rows' hardware.
	options = slices.DeleteFunc(options, func(o string) bool {
		return asksFor(o, "gres", "gpu", "gpus", "tres", "mem", "cpus", "mincpus", "tmp", "exclusive", "constraint", "prefer", "nodelist", "licenses")
	})
	sub.Closing, err = submit("exec "+common+" --summarize", append([]string{"--job-name=" + s.plan.Name + "-summary", logs + "%j.log"}, options...), after)
	if err != nil {
		return nil, err
	}
	return sub, nil
}

// asksFor reports whether an option of sbatch has one of some names, alone or as in --mem-per-cpu.
func asksFor(option string, names ...string) bool {
	name, _, _ := strings.Cut(strings.TrimPrefix(option, "--"), "=")
	return slices.ContainsFunc(names, func(n string) bool { return name == n || strings.HasPrefix(name, n+"-") && name != "mem-bind" })
}

func (s *Sweep) gres() string {
	cards := 1
	for _, c := range s.plan.Cells {
		cards = max(cards, c.Cards)
	}
	return cmp.Or(s.plan.Slurm.Gres, fmt.Sprint("gpu:", cards))
}

func checkSlurmArguments(options []string) error {
	for _, option := range options {
		switch name, _, _ := strings.Cut(option, "="); {
		case !strings.HasPrefix(option, "--") || option == "--":
			return fmt.Errorf("write each option of sbatch as one long option, such as --partition=gpu, not %q", option)
		case slices.Contains([]string{"--array", "--wrap", "--oversubscribe", "--test-only"}, name):
			return fmt.Errorf("a sweep makes its own job array, on exclusive nodes; leave out %s", name)
		}
	}
	return nil
}

var (
	jobID      = regexp.MustCompile(`(?m)^([0-9]+)(;.*)?$`)
	arraySizes = regexp.MustCompile(`(?:MaxArraySize\s*=\s*|max_array_tasks=)([0-9]+)`)
)

// arrayLimit returns the most tasks that one array may have.
func arrayLimit(ctx context.Context) (int, error) {
	const usual = 1001
	scontrol, absent := program.Find("scontrol")
	if absent != nil {
		return usual, nil //nolint:nilerr // some sites give their users sbatch alone
	}
	config, err := output(exec.CommandContext(ctx, scontrol, "show", "config"))
	if err != nil {
		return 0, err
	}
	var limits []int
	for _, match := range arraySizes.FindAllStringSubmatch(config, -1) {
		if n, err := strconv.Atoi(match[1]); err == nil {
			limits = append(limits, n)
		}
	}
	switch {
	case len(limits) == 0:
		return usual, nil
	case slices.Min(limits) == 0:
		return 0, errors.New("this cluster allows no job arrays (MaxArraySize is 0); print the commands, and submit each with sbatch --wrap")
	}
	return slices.Min(limits), nil
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s failed (%w): %s", cmd.Path, err, strings.TrimSpace(stderr.String()))
	}
	return string(out), nil
}
