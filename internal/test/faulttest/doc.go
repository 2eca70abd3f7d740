// Package faulttest holds tests of whole rows, each run as a process of its
// own: signals, kills, a full disk, another user, and simulated cards behind
// the real NVML binding. It has no code but its tests.
//
// BENCHROW_KILLS sets the number of seeded kills, and BENCHROW_KILL_SEED their
// seed. The rows with the default energy thresholds take minutes, so `make test-engines` runs them.
package faulttest
