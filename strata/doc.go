// Package strata measures the Strata engine, and reads its logs.
//
// [New] makes the arm that [runner.Run] drives: it writes a config from the
// user's own, starts serve/server.py in the sandbox, and takes the engine's
// account of itself from the stream, /metrics and both logs. It also
// fills in what a config or the demo implies for the spec.
//
// [ReadLog] and [Log.Inspect] need no engine, and work on any system.
//
// The package was written from the source of Strata 0.1.39 to 0.1.44 and the published
// logs of 0.1.39 to 0.1.41, and has not been run against a live engine. It does not
// install, build or calibrate Strata, and never runs its setup.py.
//
// # Launching
//
// The log and the server's state go to a scratch folder, and Python's bytecode is turned off, so the tree stays as it was even without a sandbox.
// The tree is the spec's source, or else the first with serve/server.py among the config's cwd, its folder, and the folders above exe. A release
// download has no commit: it is pinned by digests, and the row says tree-absent. A tree as setup leaves it is clean, but not pristine.
//
// A setting that the spec leaves out is the config's. Beyond what docs/strata.md lists:
//
//   - The model also replaces --ple-gguf, if that was a shard of --native.
//   - An engine argument replaces the flag of that name in args, or is added.
//   - Without a context in either, one that fits is chosen. A row whose longest request needs the 8 tokens that Strata keeps spare is refused.
//   - Slots replace a --batch in args. By default they are the config's, or the highest concurrency.
//   - Strata names its --prefill only if it lowers it, which voids the row; otherwise the batch is setting-unread.
//   - The think level, for which high means xhigh, is sent with each request. By default it is the config's reasoning_effort, or else xhigh.
//     On tasks, Strata ends its thinking at the think budget, and answers.
//   - The cards are the config's gpu, unless CUDA_VISIBLE_DEVICES excludes it, or else one quiet card.
//   - Flash attention is refused, as Strata has no such switch.
//
// # What becomes of the config
//
//   - exe, args, cwd, tokenizer and lib_dirs are kept, with the spec laid over them.
//   - env is kept, under the spec's, without credentials. The shell's STRATA_ variables are named as dropped; those of the GPU's driver pass.
//   - gpu and replicas are kept, so that the server orders and divides the cards as usual. The backend "hip" gets only AMD cards.
//   - With expert_profile_save, the row starts from the learned profile, pins it and saves none.
//   - log, state, responses_store_path and slot_save_path are moved to the scratch folder.
//   - host and port become loopback and a free port.
//   - api_key is left out in the sandbox and kept without one. It never reaches the bundle.
//   - sampling (but for the speed projection), reasoning_budget_tokens, mcp_servers, lazy_load, idle_unload_s, before_load and api_monitor
//     are left out, and named in a config-changed finding.
//   - fit_max_tokens and open_browser become false.
//   - repeat_stop_tokens is kept, or else is 256.
//   - Any other key is kept, and shown in the row.
//
// A strata-MODEL.shared-settings.json beside the config does not apply. A config may have 1 MiB, 10,000 values and 16 levels.
//
// Pinned are the engine, the Python, the server's code, every shard of --native, --ple-gguf, the files of --pack and --mtp, the expert profile,
// the tokenizer, and any other file that the engine line or env names.
//
// # The row
//
// The engine's log is strata.log, or strata.r0.log and so on for replicas. [Detail] is the row's engine.detail. Its setup rule is the line that
// 0.1.39's setup would write for this machine's memory, and is never used. If the arena line contradicts STRATA_NO_LARGEPAGES, the row is void with env-mismatch.
// engine.settings reads back the context, the workers and the pages. engine.config repeats the config without its folders, so that a
// comparison can tell two configs apart.
//
//   - An error in the stream, even before [DONE], or no closing chunk, voids that run with stream-incomplete.
//   - A request that started a dead or unloaded engine again is void with engine-restarted; later runs stand.
//   - Reused tokens in usage, timings, /metrics or the log void that run's prefill with prompt-cached.
//   - Other clients' requests, as /metrics counts them, give the warning requests-queued.
//
// # Residency
//
// The engine's account is read at ready and at the close, from both logs and from /metrics. A request's lines reach the log after its reply,
// so the arm waits up to 3 s for them. The account is whole if every expert is resident, every card's window line names the zero-doorbell
// graph, and no request missed. It is partial if an expert is not resident or has no slot, or any request shows a hit rate below 100% or
// a PCIe share. Otherwise it is unknown, and without the log it is never whole.
//
// A wholly resident engine prints no hit rate, so a missing one proves nothing either way. Slots that the prompt borrows do not make a row partial.
//
// # Ceilings
//
// A round yields its accepted drafts and one more token, so a run's tokens_per_round is generated / (generated - accepted). A decode rate above
// either of two ceilings is void:
//
//	round_ceiling_tok_s   tokens per round x rounds/s
//	window_ceiling_tok_s  the window x rounds/s
//
// The first is absent if accepted >= generated, which happens in short replies. Rounds/s is the spec's ceiling.rounds_per_s. Without that, a wholly
// resident engine gets the card's memory bandwidth over the bytes that a round must read, by the log: the dense weights and 480 experts of mean
// size. For IQ3_S on an RTX PRO 6000 that is 1792 GB/s over 5.16 GB. It is a loose bound, not a target.
//
// # Inspecting a log
//
// An inspection has the residency of the last start, every request, and findings: cached prompts, engine deaths, a log that is cut off, and
// each rate above a ceiling. A batched request is listed once, without a rate. Numbers may have thousands separators.
package strata
