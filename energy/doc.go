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
// The package reads no hardware itself: see energy/nut, energy/rapl and nvml,
// and energy/energytest for fakes. It cannot see a sensor's gain error, and it
// does not divide a device's energy among processes.
package energy
