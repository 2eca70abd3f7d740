// Package strata measures the Strata engine, and reads its logs.
//
// [New] makes the arm that [runner.Run] drives: it writes a config from the
// user's own, starts serve/server.py in the sandbox, and takes the engine's
// account of itself from the stream, /metrics and both logs. It also
// fills in what a config or the demo implies for the spec.
//
// [ReadLog] and [Log.Inspect] need no engine, and work on any system.
//
// The package was written from the source and the published logs of Strata
// 0.1.39 to 0.1.41, and has not been run against a live engine. It does not
// install, build or calibrate Strata, and never runs its setup.py.
package strata
