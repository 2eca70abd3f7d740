// Package energy records power meters and says how much energy a stretch of
// time took, or why that cannot be known.
//
// It has two halves. A [Recorder] polls any number of [Meter] values: call
// [Start], take a [Recorder.Mark] on each side of the work, and ask for the
// [Recorder.Window] between them. A [Trace] does the arithmetic on recorded
// samples and touches neither clock nor hardware, so a reader of the samples
// reaches the same figures. [Summary] applies the same [Rules] to figures that
// were published without their samples.
//
// A [Window] that is not [Verified] has no joules and no mean, only faults.
//
// The package reads no hardware itself: see nvml, drm, energy/rapl, energy/plug and
// energy/nut, and energy/energytest for fakes. It cannot see a sensor's gain error,
// and it does not divide a device's energy among processes.
//
// # Measuring work
//
// Repeat the work until the window is long enough for its meters:
//
//	recorder := energy.Start(ctx, time.Now(), meter)
//	defer recorder.Stop()
//
//	from := recorder.Mark()
//	for !recorder.Enough(from, energy.DefaultRules()) {
//		work()
//	}
//	w := recorder.Window(ctx, from, recorder.Mark())
//
// [Recorder.Settle] waits for a steady draw, and [Window.Net] subtracts it. To keep
// the evidence, store [Recorder.Sources] once and then each [Recorder.Drain];
// [NewTrace] reads them back. [Window.Covering] and [Window.WithoutPauses] check a
// window against its work, and [Window.AgainstBoards] a box against its cards.
//
// # Windows
//
// A window has figures for each source and for their sum. Its edges are interpolated
// between samples. A source's joules come from its counter, with wraps undone, and
// otherwise from integrated power: when it has no counter, or the counter was reset
// or lost inside the window. Sampling can miss the true extremes, so the minimum and
// the peak are widened to include a verified mean.
//
// A read that takes longer than both 250 ms and the poll interval counts as
// unreadable, because its value cannot be placed in time. The million polls that a
// recorder keeps of each source last 29 hours at 10 Hz.
//
// A steady card is not stale while its counter advances and agrees with its power. A box
// has no counter and repeats its last value, so it is stale whenever that value never
// changes inside the window, unless a plug's voltage, current or total does.
//
// [WindowShort], [WindowUncovered], [WindowPaused], [SensorStale] and [IdleUnsettled]
// withhold a window. [MetersDisagree], [PowerImplausible], [PeakBelowMean] and
// [BoxBelowBoards] void it. [NoMeter] makes it unavailable.
//
// # Doubt
//
// [Figures.DoubtJoules] is the energy that the samples leave open. A counter is in doubt at
// the window's edges, and by as much as it differs from sampled power; [Rules.DoubtShare]
// does not limit that last part. Integrated power is in doubt wherever two readings
// differ, through any gap, and at an edge that a late or averaged reading smears. So a
// card with no counter needs more than the least window when its load changes.
//
// Doubt leaves out the sensor's gain, and two errors of timing. A counter or a UPS can be one
// refresh late at an edge, which is up to 2% or 5% of its least window. And a reading is
// dated to the middle of its call, which on a starved host can be 125 ms off.
//
// # In a row
//
// A row adds three rules to those of this package:
//
//   - Cards must be shown to serve: they hold more than a bare context, or their power or
//     utilization rose with the work. Otherwise their energy is withheld.
//   - Pauses between requests stay out of joules per token, at the idle draw (pause_joules).
//     They may leave open [Rules.PauseShare] of the energy, or [Rules.DoubtShare] if that is more.
//   - The idle window waits up to 45 s for the clocks to fall, and records idle_performance_state.
//
// A plug trails the load, so a row also keeps the engine at work on both sides of each
// window. Of several meters of one machine, [MainBox] gives the figures, and the others
// are only recorded.
//
// # Measured
//
// These come from go test -v ./energy, beside the figure in docs/energy.md, whose windows
// are steps and ramps read by exact sensors through jitter, gaps, resets and wraps.
//
//   - 5 s of work from idle, on a simulated counter that steps every 100 ms beside power
//     averaged over 1 s: all windows verified, with a worst error of 1.55%.
//   - Published power readings of five NVIDIA cards: every window of 5 s or more is within
//     its doubt of the plateau, or is not verified.
//
// Recording two simulated cards at 10 Hz takes 0.15% of a core, without the driver's cost,
// on a shared two-core Linux machine:
//
//	go test -run '^$' -bench RecordTwoCards -benchtime 10x ./energy
package energy
