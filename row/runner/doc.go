// Package runner runs one row: it takes an [Engine] through the phases, records
// what it observes in a bundle, and seals it.
//
//	preflight  pins, source tree, prompt digests, cards, admission
//	launch     fences proved, then the engine started
//	load       ready, warm-up, residency, idle draw
//	measure    the workloads, under the meters and the guard
//	close      residency, fences and pins again; unload (this always runs)
//	derive     recount, row.json, report, checksums
//
// The runner owns the clock, the meters and the journal, and judges nothing:
// that is [row.Derive]. It knows no engine by name. To add one, implement
// [Engine]; to ask something new, give [Options] a [Workload]. The fences need Linux; elsewhere an engine is launched
// without them.
//
// # Parts
//
// The calling process is the supervisor, and stays outside the sandbox. An agent
// inside, which is the same binary, starts the engine, runs the probes of the
// fences and hands out connected sockets. The supervisor keeps only the phases,
// over four parts. All read one resolved [Spec], which is what the row records.
//
//	log       the journal, its clock, and the secrets that stay out of it; every limit
//	          and wait is an alarm on that clock, which a test can let pass
//	site      the GPUs, their locks, the meters and the guard
//	target    the server: launched behind the fences, or attached by its address
//	schedule  sends the workloads, journals the replies, and replaces lost runs
//
// Even to refuse a row, the runner derives its journal so far. A recount of the
// tokens is an observation in that journal like any other.
//
// # Spec files
//
// A spec may be in any encoding that [workload.Reader] takes. It may have 1 MiB,
// 64 levels of nesting, 10,000 entries in a list and 1,000 keys in a table. On a
// command line, an empty --require, --reference or --sums is bad usage, so that an
// unset shell variable cannot turn a check off. A digest that [Spec.DigestCache]
// supplied is recorded with the time at which its file was really read.
//
// # What ran
//
// The row's engine.ran holds what was read back from the engine; see [row.Ran].
// Another value than was asked for voids the row, but for slots it is a warning.
//
// On Linux, memory.peak_ram sums the resident memory of the engine's processes,
// mapped weights included. It takes each one's peak if the engine was launched,
// and else the most that was seen after any workload. memory.peak_vram is the most
// that they held after the warm-up or around a workload.
//
// # Variables
//
// A launched engine gets a bare environment, and [Spec.Env]. Of the caller's variables:
//
//   - It gets those of GPU drivers and runtimes (internal/gpuenv has their
//     prefixes), and the row's engine.variables lists them.
//   - It does not get its own, such as OLLAMA_*, nor OMP_* and the like. The finding
//     variables-dropped names them, also in a dry run.
//   - Those that select GPUs are set to the GPUs that were chosen among them.
//   - Of LD_LIBRARY_PATH it gets the folders that hold the chosen GPU's driver or
//     runtime, unless the spec sets that variable.
//
// Of a server that already runs, the first three kinds are recorded where they can
// be read. Credentials never are.
//
// # The compile cache
//
// Kernels that GPU runtimes, Triton and vLLM compile are kept under
// $BENCHROW_COMPILE_CACHE: by default benchrow/compiled in the user's cache folder,
// or nowhere if it is "off". Each build of an engine has a cache of its own, which
// may be deleted between rows. The row's load.compile_cache is warm, partly-warm
// (it grew), cold or unused.
package runner
