// Package faulttest holds tests of whole rows, each run as a process of its
// own: signals, kills, a full disk, another user, and simulated cards behind
// the real NVML binding. It has no code but its tests.
//
// BENCHROW_KILLS sets the number of seeded kills, and BENCHROW_KILL_SEED their
// seed. BENCHROW_SLOW=1 adds a row with the default energy thresholds, which
// takes over a minute.
package faulttest
