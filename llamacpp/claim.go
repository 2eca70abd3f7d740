package llamacpp

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/device"
	"github.com/benchrow/benchrow/internal/llamalog"
	"github.com/benchrow/benchrow/internal/llamaserver"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
)

// settings are what is read back. A zero one was not asked for.
type settings struct {
	model                   string
	context, slots, threads int
	keyType, valueType      string
	think                   bool
	level                   row.ThinkLevel
}

// Claim implements [runner.Engine].
func (e *engine) Claim(ctx context.Context, server *runner.Server) (claim runner.Claim, err error) {
	var p props
	if err := server.Get(ctx, "/props", &p); err != nil {
		return claim, err
	}
	e.readLog(server)
	first := e.template == nil
	if first {
		e.template = llamaserver.ReadTemplate(e.want.think, e.want.level, func(level row.ThinkLevel) string {
			probe := runner.Request{Messages: []workload.Message{{Role: "user", Content: row.TemplateProbe}}, Think: e.want.think, ThinkLevel: level}
			text, _ := applyTemplate(ctx, server, probe) // without it the row lacks only this record
			return text
		})
	}
	claim.Claim = e.place(server.PIDs())
	claim.Version, claim.Ran = p.BuildInfo, e.ran(p)
	claim.Settings = e.want.beside(p, claim.Ran.Threads, cmp.Or(e.log, &llamalog.Log{}).Model)
	if findings := e.template.Describe(&claim.Ran); first {
		claim.Findings = findings
	}
	if e.options.ChatOnly {
		claim.Config.Options = []string{"chat_only=true"}
	}

	detail := Detail{ModelPath: p.ModelPath, ContextTokens: p.Defaults.Context, Slots: p.Slots, Native: e.native.Load()}
	if e.log != nil {
		detail.Log = new(publicLog(*e.log))
	}
	if p.ChatTemplate != "" {
		detail.ChatTemplateSHA256 = identity.Sum([]byte(p.ChatTemplate))
	}
	claim.Detail, err = json.Marshal(detail)
	return claim, err
}

func (e *engine) readLog(server *runner.Server) {
	if e.log != nil {
		return
	}
	text := server.Log(0)
	if e.local != nil {
		text = e.local.log()
	}
	if log := llamalog.Read(text); len(log.Model.Buffers) > 0 {
		e.log = &log
	}
}

// ran gives what ran. Where the log is silent, the flags of a server that somebody
// else started count. Those of a launched one are only what was asked.
func (e *engine) ran(p props) (ran row.Ran) {
	if e.local != nil {
		ran = e.local.args.Ran()
	} else if e.log != nil {
		asked := e.args.Ran()
		ran.Speculation, ran.DraftTokens = asked.Speculation, asked.DraftTokens // older builds do not log these
	}
	if e.log != nil {
		ran = e.log.Ran(ran)
	}
	ran.Slots = p.Slots
	return ran
}

// place gives the server's account of where the model is.
func (e *engine) place(pids []int) row.Claim {
	switch {
	case e.log != nil:
		return e.log.Model.Place(e.model)
	case device.NoneOpen(pids) && (e.local == nil || !e.local.args.Has("--rpc")):
		return row.Claim{Residency: residency.Claim{Verdict: residency.CPU, Detail: "it has no graphics device open"}}
	}
	return row.Claim{Residency: residency.Claim{
		Verdict: residency.Unknown, Detail: "there is no log of the load; it needs --verbosity 4, and a server that already runs must log to a file",
	}}
}

func (s settings) beside(p props, threads int, load llamalog.Load) []row.Setting {
	var list llamaserver.Settings
	list.Add("model", s.model, p.ModelPath)
	list.AddCount("ctx", s.context, p.Defaults.Context)
	list.AddCount("slots", s.slots, p.Slots)
	list.AddCount("threads", s.threads, threads)
	list.Add("cache-type-k", s.keyType, load.KeyType)
	list.Add("cache-type-v", s.valueType, load.ValueType)
	return list
}
