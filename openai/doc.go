// Package openai is the arm for any server with OpenAI's chat route: [New] gives the [runner.Engine].
//
// It measures a server that already runs, or launches vLLM, SGLang, transformers,
// mlx_lm or any command, offline. What is known of each server is a line in a
// table of profiles, and a few untimed requests before the runs show what it really does.
//
// # Addresses and models
//
// A URL is the address that an OpenAI client is given, with any prefix, or the chat route itself. The context is the server's own figure, or
// else the spec's, or else the model's. A prompt past it is refused, since some servers would run it.
//
// For a launch, the spec's engine is the Python environment: its folder, its interpreter or a program in it. A command also takes a GGUF file
// as its model. The server computes in the model's own number type. With a URL or a command, [Options.Server] only names the profile.
//
// # What is pinned and refused
//
// Pinned are the model's files, the files that the arguments name, the interpreter, and each package's record of digests. Every .py file is
// held against that record, and is pinned on its own if it differs or lies on PYTHONPATH.
//
// Refused are --load-format dummy, vLLM's synthetic rejection_sample_method and SGLANG_SIMULATE_ACC_LEN.
//
// Residency goes by the log. The bytes held prove nothing, since vLLM and SGLang fill a card with KV cache.
//
// # The trial
//
// A server is ready once it has answered a chat request, since a health route may lie. The trial comes before the warm-up, and the row
// keeps what it showed in engine.detail.seen. It looks for:
//
//   - words in several scripts that add as many tokens to the server's count as to the tokenizer's;
//   - token counts in the stream, and a count of cached tokens;
//   - token ids that spell the reply, without which the count rests on the text;
//   - a reply that runs on to the limit when asked;
//   - the same reply twice, at temperature 0 and with every penalty off.
//
// It also sends one request with log probabilities or reasoning, and one batch of each size, if the row will: servers compile for the
// first of a kind.
//
// # Profiles
//
// A reply is kept from ending early in these ways:
//
//	vLLM, SGLang, TabbyAPI, llama-cpp-python  min_tokens
//	transformers                              min_new_tokens
//	mlx_lm, LM Studio                         a bias against the end tokens
//	llama-swap and any other                  min_tokens and ignore_eos, or else the bias
//
// The end tokens come from the model's folder or GGUF file. vLLM sends token ids with each chunk, and SGLang at the end. vLLM gives its own
// times under --enable-per-request-metrics. mlx_lm loads whichever model a request names.
//
// A new server is an entry in profile.go. This records vLLM and SGLang again, for the tests that replay them:
//
//	go test ./openai -run 'Record$' -record
package openai
