// Package faulttest holds tests of whole rows, each run as a process of its
// own: signals, kills, a full disk, another user, and simulated cards behind
// the real NVML binding. It has no code but its tests.
//
// BENCHROW_KILLS sets the number of seeded kills, and BENCHROW_KILL_SEED their
// seed. The rows with the default energy thresholds take minutes, so `make test-engines` runs them.
//
// TestSeededKills kills the supervisor or a simulated engine, 8 times by default, as root and as an ordinary user. After each kill
// it demands that no process, cgroup or work folder is left, that the bundle verifies, and that no finished run is lost.
package faulttest
