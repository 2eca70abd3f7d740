// Package row is benchrow's record: the journal of what was observed, the row
// that follows from it, and the bundle that holds both.
//
//  1. A [Writer] appends each [Event] to a bundle's journal as it happens.
//  2. [Derive] turns a [Journal] into a [Row]. It is pure, and it is the only
//     place where a figure is judged.
//  3. [Writer.Seal] writes the row, and then the checksums.
//  4. [Verify] lets anyone repeat step 2 offline and compare.
//
// To read results, start at [Verify] or [Load]: a [Row] has its [Group] and [Run]
// values, each with a [Figure] or a [Summary], and a [Finding] for what is amiss.
// To write a row from a program's own clock, use [Timings]. The rest is the
// journal: an [Event] and the types of its fields, which only a runner writes.
// There a [Request] is one that was timed, and a [Plan] what the row set out to
// do; a [Report] is what the engine claimed of one request, and a [Claim] of itself.
//
// The package runs nothing and reads no sensor, and it knows no engine by
// name; running belongs to package runner. Verifying shows that a bundle is
// consistent. It cannot show that its publisher was honest.
//
// docs/method.md defines the figures. The sections below have the rules in detail; a name such as
// loop_share is a key of [Thresholds].
//
// # The order of a row
//
// Source tree, hashes, network isolation, mapped libraries and residency are all checked again at
// the close. The warm-up is a short request, which shows what the chat template adds, and then a
// prompt of 2,048 tokens, or as long as the deepest if that is shorter, so that no measured prefill
// is the first to fill a batch. Depths go upwards in one repeat and downwards in the next;
// [Row.Runs] lists them by depth all the same, and start_s says when each was sent. Messages and
// row.log count runs from 1, while the field repeat counts from 0. A bundle keeps both ends of an
// engine's log that is over 32 MiB.
//
// A pinned file with the same digest at the close may have been changed and restored, so its inode
// and times are compared too. For the engine, a library or the weights, a write or a replacement
// voids the row. For other files, which are read once, it is a warning. So is a change time that
// moved alone, unless a new mode or number of links explains it. Reading a file changes nothing.
//
// # Spares
//
// A run is lost if stream-disturbed or clock-disagrees, and nothing else, costs it its decode or
// TTFT. After each workload a spare is sent for every lost run, at most 8 for one: a fresh prompt
// of the same size, the same prompt of a file, or a whole batch of streams. None is sent without a
// vocabulary, or for a task's item, a foreign process or a restart.
//
// A summary takes the lost figures from the first spare that has them, and a batch is replaced
// whole. A spare for a run that was not lost never counts. If all lost runs are replaced, their
// findings are warnings. A row from before there were spares stays valid with runs that only
// stream-disturbed withholds, while at least half of their group stands.
//
// # Timing
//
// The clock is monotonic, and a chunk's time is when its bytes were read. Empty and role-only
// chunks start no clock. Chunks that arrive together with the first, such as a round of accepted
// drafts or a proxy's first buffer, count as part of it: they were made before the clock started. A
// reply that ends within least_decode_tokens has a TTFT and no rate.
//
// The prefill probe's one token may be a think tag or a channel marker without text; the end of the
// reply then stands for its arrival. Such tokens in mid-reply take time and are not credited: the
// six between gpt-oss's reasoning and its answer lower a decode of 256 tokens by about 2%.
//
// Reasoning that an engine leaves in the text is reasoning too: what stands between <think> and
// </think> at the start of a reply, or before a lone closing tag. So are <thinking>, <seed:think>,
// [THINK] and ◁think▷. If the template opens the tag and no reply has closed it yet, a reply that
// is cut short cannot be told from an answer.
//
// # Counts and caches
//
// A prompt's count below the recount plus the template is prompt-truncated, and one above it is
// count-mismatch. The template may differ for several messages, for a replayed body, and for the
// prefill probe, which is always sent with thinking off; there an excess only withholds prefill.
// [RecountWith] says which vocabularies a later recount takes.
//
// If a count lies within 3 tokens of the same vocabulary's under one of [tokenize.CommonSplits],
// and 3 nearer than under its own rule, it is held against that rule (split-differs). Outputs get
// no such allowance. If only a GGUF file's rule is unknown, token ids that spell a reply stand in
// for its recount (count-by-ids), and a reply without them has no figure. A prompt is then held
// against the fewest tokens that can spell it, and an excess withholds prefill.
//
// The cached part of a long template is not credited to prefill. If the engine does not say what
// its cache served, a template of more than twice cache_slack_tokens is not credited at all, and a
// prefill above cache_rate_factor times its depth's median is withheld.
//
// A cached count of 0 is not taken on trust. Prefill is withheld if a prompt shares more than half
// of its tokens with the opening of an earlier one, and is read shared_rate_factor times as fast as
// the fresh prompts nearest in length, and 20 ms sooner. A longer prompt is only expected to take
// no less time than a shorter one, so a chat whose every turn adds more than a third of the first's
// length can pass.
//
// # Loops
//
// A reply loops if loop_share of its stretches of 32 tokens came earlier in it, or if as many of
// its stretches of 16 are in a generated prompt. Stretches are longer where 32 tokens spell less
// than 96 bytes, and at most a third of a short reply. Reasoning and answer are searched apart.
// Where a loop withholds decode, it withholds throughput and joules per output token too. A
// domain's reply that loops is left out, and the row stays valid while half of its group stands.
//
// # Delivery
//
// Three kinds of evidence show that a stream was delayed:
//
//   - Its shape. A delay makes no tokens, so the backlog after one comes faster than the usual
//     pace. A backlog at the start, or a wait at the end that was not made up for, is left out of
//     decode, and the stream's unevenness says how wrong that can be. A wait in mid-stream that is
//     made up for does not matter.
//   - The engine's times, which may leave work out but add none. So the engine was no faster than
//     it says, and no slower than if it had begun when it says. A faster clock in the engine never
//     raises decode.
//   - The journal's record of each stretch of 20 ms or more in which benchrow did not run.
//
// Where three or more of a row's streams usually take the time that its engine reports, an uneven
// stream stands if it agrees with that time. A stream far shorter than the engine's decode time
// (clock_short) is also clock-disagrees, and void. One far longer (clock_long) only withholds
// decode_engine. Among concurrent streams, prefill stands only where the engine's times show no
// wait for the others.
//
// With a server that benchrow did not launch, all of a TTFT that the engine's times do not cover is
// put down to a proxy, the network or another client. A buffer that flushes about once a token or
// round leaves no backlog, so a reply of few tokens or rounds stands only if the engine's times,
// where it gives any, bear it out. A launched engine has nothing in between, so what it usually
// takes before a prompt counts as its own.
//
// These delays are not caught:
//
//   - Without engine times: a backlog that drains steadily to the end at under fast_rate; a buffer
//     that flushes evenly, which looks like rounds of drafts; and less than a token's or a round's
//     delay at either end.
//   - A path that slows every token alike, by less than clock_long.
//   - A lump of less than hiccup_s at either end of the stream of an engine that outruns the
//     scheduler: one above fast_rate, with half as many rounds a second. This holds if it was
//     launched, or if it reports times and either begins on time or streams unevenly throughout.
//     Its decode may then be timed from the end of the prompt by the engine's account, which only
//     lowers it.
//
// Of the three wrong figures in the simulation that docs/method.md quotes, two are replies of at
// most 40 tokens without engine times.
//
// # Ceilings
//
// A round of decoding yields one token and its accepted drafts. From the most rounds that fit into
// a second, each run gets two [Limits], and a rate above either is void.
//
// The rounds come from the [CeilingSpec], or from memory bandwidth over the bytes that a round must
// read: by the engine's log, or else by the model's headers. Those count experts by their share and
// no table that is only looked up, less 256 MiB for each GPU's caches or 2.5 GiB for the host's.
// The bandwidth is that of all GPUs together if the model is whole on them. The headers set no
// ceiling for a partial model, nor for a run whose drafts may have gone uncounted; window_tokens =
// 1 says that there are none.
//
// A group's [Bandwidth] is the same bytes, with nothing taken off for caches and with the KV cache
// at its depth, at its median rate.
//
// # Summaries and drift
//
// Percentiles are by nearest rank. The interval of concurrent streams needs six batches. An outlier
// lies beyond three interquartile ranges, and outlier_share from the median.
//
// For drift, one slope is fitted to the logarithms of a workload's decode or prefill rates over the
// order of sending, with a level for each group or, in a prompt file, each class of length. If that
// shows none, each group is tried alone. It takes six runs, p below 0.002 by Student's t, and a
// change of drift_share from the first run to the last. On seeded noise of three kinds, 4,000 rows
// each, one rate raised it in at most 0.3% of rows of one depth, and 1.3% of rows of three depths
// with six runs each.
//
// # Scored tasks
//
// An answer is the letter that a reply opens with, after any reasoning, markup, or a lead-in such
// as "Answer:". A reply that echoes the options is unparsed: one that goes on to the next option's
// label, or whose letter stands before another option's text or a made-up one of a word or two ("A.
// Wool", where A is Honey). So is one that offers a second letter ("A or B"), calls another the
// answer, or opens with the article ("A good question").
//
// Its probabilities come from the engine's 20 likeliest tokens at that place. "A" and " A" are
// added, a letter outside the list gets letter_floor and is counted, and the options are scaled to
// add up to 1. The Brier score sums the squared errors over the options, and averages over the
// parsed, labelled items. The calibration error weights each bin by its items. Accuracy is withheld
// if the engine rejects every item, or the model reasons on every item with thinking off.
//
// An energy window counts only if every request in it does. Each repeat of a probe has one, filled
// with fresh prompts. A task has one, and its items are never repeated to lengthen it.
//
// # Suites
//
// A row has a [Suite] only if it ended and its journal holds that work: the counts, the limits and,
// unless --url or --reference salted them, the prompts' digests. It stays valid without a part that
// does not fit the model's context, a check that the engine turns down, or reuse where no cached
// counts are given.
//
// # Sessions
//
// A turn's reusable tokens are the opening that it shares with an earlier turn of any session: its
// templated tokens, less the recount of the new text and what the template was measured to put
// between the new messages. A turn that found more in the cache than the row put there is void.
//
// If the opening took 0.1 s or more, reuse is withheld when most turns contradict the engine's
// count. They do if they are read shared_rate_factor times as fast as the opening though no fewer
// tokens were computed, or grow with the whole prompt though under half as many were.
//
// A turn has no spare, so a disturbed TTFT or decode is only a warning. A session's time is
// withheld once benchrow's pauses, and waits beyond overhead_s on the way to a server, add
// ttft_share to it.
//
// # Traffic
//
// A rate's requests are seeded Poisson arrivals. Users join during the first tenth of the duration,
// and wait a second after a reply that breaks. Prompts take the depths in turn, and every reply is
// waited for, except that under a rate one without output after a minute and five times its TTFT
// limit is given up. Single requests are only in the journal.
//
// A rate is saturated if its replies ended later than unqueued ones would have: by saturated_share
// of the duration and three requests' time, or by half the duration. A load is withheld as
// client-behind if benchrow sent or read more than behind_share of its requests late: by ttft_share
// of the limit on TTFT, by 0.25 s, or by enough to decide a limit. It is lost too if a request was
// cached, cut, miscounted or off the schedule, which verifying makes again, or if its being met
// turns on late requests, however few, or on replies that an engine broke off for repeating.
//
// [TrafficPlan.Next] describes the search for a capacity. Each of its loads runs on until it has 10
// requests, and 2 of each user, and is tried up to three times if benchrow fell behind.
//
// # Fidelity
//
// To lead an engine is to give it the reference's tokens, template included, and ask what it would
// write at each position. Tokens that either side does not list are lumped into one for the KL
// divergence. The intervals resample whole prompts.
//
//   - llama-server gets one request of ids for each token, with its cache on. A bias towards a
//     plain letter keeps half a character from failing the request.
//   - vLLM and SGLang get one request for each prompt.
//   - Ollama and other OpenAI-style servers get one request of raw text for each token. A position
//     is left out if no text has just those tokens, as within a character, or if the model would
//     end there. With under half of the positions, the figures are withheld.
//
// A row that recorded no reference is scored over the first 64 tokens of up to 24 replies, without
// those that loop or reason. If the two templates differ, or neither is known, it gets
// template-differs.
package row

const (
	// Schema names the format of row.json.
	Schema = "benchrow/row/v1"
	// JournalSchema names the format of journal.jsonl.
	JournalSchema = "benchrow/journal/v1"
)

// The files of a bundle, beside the engine's logs and the report.
const (
	RowFile       = "row.json"
	JournalFile   = "journal.jsonl"
	LogFile       = "row.log"
	SumsFile      = "SHA256SUMS"
	SignatureFile = "SHA256SUMS.sig"
)
