// Package sweep runs a matrix of rows, and compares them at the end.
//
// [Load] expands a file into rows with stable ids, and [New] a [Design].
// [Sweep.Run] runs them here, one at a time, each as a child process of its arm's command. Run again, it
// skips those that are finished.
//
// The package is no scheduler. For several machines that share a folder,
// [Sweep.Submit] hands the rows to Slurm, and [Sweep.Commands] to anything that
// runs shell commands. Nor does it change a machine: a power limit is set by
// the user's own command, and read back from the row.
package sweep
