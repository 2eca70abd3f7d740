// Package workload holds what an engine is asked: generated prompts of given lengths (the ladder), probes,
// built-in prompts by domain, agent-like sessions, traffic, generated checks, and the user's own prompt files and tasks.
//
// It only makes and reads prompts. Sending them belongs to the runner, and
// timing and scoring the answers to package row. No prompt depends on a model,
// a tokenizer or a clock, so two rows with equal prompt digests were asked the
// same thing.
//
// # Sessions
//
// The history of [Sessions] is canned, so an engine's own reply is never reusable. Their tools are
// text in the system prompt, since many templates drop a request's.
//
// # Checks
//
// [Recall] hides a six-digit code at 0, 25, 50, 75 and 100% of a text. A reply is right if that
// code is its only number of four digits or more.
//
// A wrong item of [ToolUse] names the first step that failed: markup (the server left the call in
// the text), called, name, json, schema or values.
package workload
