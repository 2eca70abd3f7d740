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
//
// # Expansion
//
// Every combination of a variant, the matrix's values and the variables is one
// configuration. Every second round of launches runs backwards (ABC, CBA, ABC), so that
// launches compare in pairs. A combination that an engine refuses is named, and the rest
// goes on.
//
//   - The id and out of a spec file to start from are ignored.
//   - In the matrix, a key that takes a list takes a list of lists, and a bare value is a list of one.
//   - An arm's own options are the table named like its kind, and vary only rows of that kind.
//   - An axis of an engine's own variable (OLLAMA_*, LLAMA_ARG_*, STRATA_*, VLLM_* and the like)
//     likewise varies only that engine's rows, if the sweep has any. To give such a variable to
//     another engine, set it in the base or a variant.
//   - digest_cache is on, so a large model is hashed once.
//   - Relative paths start from the file's folder, which is also where commands and rows run.
//
// Before anything runs, every expanded spec is checked and its prompt and task files are
// read. So is the presence of the arms' commands and, without a before-command, of the
// model files. A file is at most 1 MiB, and makes at most 10,000 rows from 32 keys that vary.
//
// An id such as ollama-qwen3-8b-09a465c45d-r1 has a digest of the row's own spec, its
// variant's name, its variables, the before-command, and the content of its prompt, task,
// sums and engine configuration files. Adding values, axes or repetitions leaves the other
// ids as they were. The model and the engine count by name: after replacing one in place,
// use a new folder, or list its digest under pins.
//
// # Fidelity
//
// If models or KV types differ, or the spec asks for fidelity, the most exact configuration
// records a reference first: that with the most bits in its weights, and then in its cache.
// A fidelity_reference of "auto" names the same, and fidelity_to a row from elsewhere. After
// the timed launches each configuration is scored against it once, the reference's own too,
// which gives the floor. These rows decide [Result.OK] only if fidelity or a least_fidelity
// was asked for.
//
// # Commands
//
// The before-command runs under sh -e, with each variable in its environment beside
// BENCHROW_ROW, BENCHROW_KIND and BENCHROW_LABEL. The after-command gets the same. They
// share the terminal, so sudo can ask for a password.
//
// What the before-command starts in the background runs on for the rows. On Linux it runs
// under a copy of this program, so that it and all its descendants end with the sweep, even
// a killed one: they get SIGTERM, and SIGKILL 3 s later. A process of another user, such as
// root's under sudo, cannot be signalled, and stays. Elsewhere only the shell is told to stop.
//
// The variable power_limit_watts, or power_limit, is read back from the row's GPUs. If a
// reading is more than 0.5 W off, or there is none, the row is [Mismatched]: it is kept, but
// stays out of the comparison and the report.
//
// # Running again
//
//	pending     runs
//	finished    is skipped, also if today's rules give another verdict, which is then shown too
//	refused     runs, in the same folder
//	aborted     is kept, sealed if its supervisor was killed, and redone beside it as ID.2
//	mismatched  is kept, and redone beside it
//	failed      runs; whatever it left is kept
//	running     is left alone
//
// # The folder
//
//	rows/ID/          each bundle
//	NAME-report.html  the report; NAME is that of the sweep's file, or "sweep"
//	NAME-result.json  the [Result]
//	logs/ID.log       the output of the before-command and of the arm
//	specs/            each row's spec, the saved plans, and locks
//
// Specs hold api_key, engine_args and env as given, so only their owner can read specs/,
// logs/ and the result. The arguments of an exec: meter are stored nowhere, so
// [Sweep.Commands] and [Sweep.Submit], which save the plan, refuse them.
//
// Several sweeps can share a folder, and share the rows that they have in common. While one
// runs there, another is refused. Repetitions that differ in what ran, as on unlike nodes,
// are compared apart, with a note.
//
// # Several machines
//
// [Sweep.Commands] and [Sweep.Submit] save the expanded plan, so an edit to the file does not
// reach rows that already wait. Each row then does its own skipping, before-command and
// cool-down. A score of fidelity waits for a reference that is running, and under Slurm for
// all the other rows.
//
// Under Slurm, each row has its node alone (--exclusive, and --mem=0 unless memory is asked
// for), and chooses among the GPUs in CUDA_VISIBLE_DEVICES. slurm.gres is gpu:1 by default, or
// as many as cards lists; "none" asks for nothing. The closing job gets the long options of
// sbatch too, except those that ask for hardware. A requeued row is closed as aborted, kept,
// and redone beside it. Slurm may start rows in any order, so launches are balanced only as far
// as it follows the array's. Its own output is in logs/slurm-*.log.
//
// `make slurm-check` runs a sweep on a real one-node Slurm, with a failing row, a requeue, two
// arrays and stand-in devices for GPUs. It installs Debian's packages if they are missing, and
// keeps the daemons in a network namespace of their own.
package sweep
