package runner

import (
	"time"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/machine"
)

// OnAlarms gives a row's limits and waits to a test.
func (o *Options) OnAlarms(after func(time.Duration, func()) (stop func())) { o.after = after }

// OnCreated lets a test write to the bundle before the row does.
func (o *Options) OnCreated(f func(*row.Writer)) { o.created = f }

// OnFixtures makes a row read the host from proc, which may be empty for the
// real one, and find no RAPL meter in rapl.
func (o *Options) OnFixtures(proc, rapl string) {
	o.host, o.Machine.Meters = host{proc}, []machine.MeterKind{machine.RAPL(rapl), machine.NUT()}
}

// OnSystem makes a row launch its engine as on another operating system.
func (o *Options) OnSystem(goos string) { o.system = goos }
