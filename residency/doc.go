// Package residency answers whether a model will fit on a machine's graphics
// cards, and whether it really is on them.
//
// A benchmark uses it in this order:
//
//  1. [Read] a [Snapshot] from a [Driver], and [Choose] quiet cards.
//  2. [Admit] the model: an estimate, set against the limits.
//  3. Load the model, read again, and [Judge] where it is.
//  4. While it works, [Watch] its neighbours, and [Review] the posture.
//  5. Unload it, and see that its memory was [Released].
//
// [JudgePIDs] does the third step alone. Everything but the two functions that
// take a Driver is pure, so a recorded snapshot gives the same answer anywhere.
//
// The package never changes a card's settings, and has no driver of its own:
// package nvml is the real one, and package residencytest has a fake.
package residency
