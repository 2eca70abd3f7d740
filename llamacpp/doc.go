// Package llamacpp is the arm for llama.cpp's llama-server: [New] gives the
// [runner.Engine], and [ReadLog] reads where a server put its model.
//
// It launches one server with one GGUF model, or measures one that already
// runs. It downloads nothing, and leaves out the router mode, embeddings and
// weights on other machines.
//
// Its rows have the kind llamacpp. The reading of GPU log lines is tested on logs written from the format strings of build
// b9222, and against a stand-in driver; it has not run on a GPU.
//
// # What is pinned
//
//   - As the engine: the program, with links resolved.
//   - As libraries: libggml*, libllama* and libmtmd* beside it, in ../lib, in ../lib64 or on the spec's LD_LIBRARY_PATH.
//   - As the model: every shard.
//   - As inputs: the files that the server's flags name (draft model, chat template, LoRA, control vector, grammar, JSON
//     schema, projector, lookup cache), and llama.cpp/config.ini in /etc or the engine's config folder. Newer builds apply that
//     file before their flags, so the row warns of it.
//
// Whatever else the server has mapped is hashed at the close. With --source, the program's CMake build tree must name that tree.
//
// # The command line
//
// The arm sets what the server would otherwise choose by itself:
//
//   - --ctx-size and --parallel: each slot gets the spec's context, rounded up to a multiple of 256 as the server does.
//   - --fit off: fitting would move layers to the CPU, or shrink the context, by the memory free at that moment.
//   - --gpu-layers 999 if a card was chosen or cards cannot be listed, and otherwise --gpu-layers 0 --device none.
//   - --cache-ram 0 --no-cache-prompt: no prompt is served from a cache, unless the user passes --cache-prompt.
//     One session leaves out the second flag, and several leave out both. Several also add --slot-save-path, with
//     which the slots are emptied before requests of other kinds.
//   - --no-context-shift: a full context ends the reply.
//   - --temp 0 --seed 1 --reasoning off: defaults for replayed request bodies; --think turns reasoning on. The user's
//     sampler flags act on no other request, and the row warns of them.
//   - --flash-attn, --cache-type-k and -v, and --batch-size and --ubatch-size: from the spec's flash_attention, kv_type and
//     batch. A user's flag that contradicts one is refused.
//   - --offline --no-webui --verbosity 4: nothing is fetched, and the log shows where the weights went.
//
// What ran is read back into engine.ran, and a difference is env-mismatch. So is a think level that leaves the rendered
// prompt as it is at the other levels.
//
// An engine argument replaces the arm's flag of the same meaning, and so does a LLAMA_ARG_ variable. Each of "-ngl 20",
// "--ctx-size=8192" and "-fa on -ctk q8_0" can be one argument. These are refused before the launch:
//
//   - --model, --models-dir and --models-preset, since the row pins one model.
//   - --hf-repo, --model-url, --docker-repo, --rpc and presets such as --gpt-oss-20b-default, since what they load cannot be pinned.
//   - --host, --port, --api-prefix, --ssl-* and --api-key-file, since the row must reach the server.
//   - --sleep-idle-seconds, which would unload the model in mid-row.
//   - A variable that names a file. Given as a flag, the file is pinned.
//
// # Requests and counts
//
// Requests of a fixed length (the ladder, the decode and prefill probes, concurrency) set ignore_eos. Without reasoning they go to
// /apply-template before the clock starts and then to /completion, whose token ids must spell the text. A task's items go to
// /v1/chat/completions with log probabilities, and are checked against their ids. The warm-up, the TTFT probe, prompt files and anything
// with reasoning go there too, and are checked against the recount of the text.
//
// The chat endpoint separates reasoning from the answer, but sends ids only with log probabilities, which cost time at every token;
// /completion sends them for nothing. A model that reasons in the warm-up stays on the chat endpoint. The server sends one id for a
// character that spans several tokens, so such a reply falls back to the recount.
//
// A replayed request body is sent byte for byte if it streams and limits its output. Otherwise stream, stream_options or max_tokens is
// added. With speculative decoding, each run has its tokens per round.
//
// A line of a stream may have 1 MiB, and a stream 1,048,576 lines. Of a log, 64 MiB and lines of up to 4 KiB are read.
//
// # Residency
//
// The server's account comes from the buffers in its log:
//
//   - cpu: no weights are on a GPU. If -ngl asked for the GPU, the row warns with residency-mismatch, and with gpu-unused if it had a card.
//   - partial: some layers or any of the KV cache are off the GPU, or over 0.1% of the weights were left behind by --cpu-moe,
//     --override-tensor or fitting.
//   - whole: everything is on GPUs but the input embeddings, which llama.cpp always keeps on the CPU.
//
// A draft model's placement is recorded in engine.detail, and does not enter the verdict. A dense model that is whole on one card gets
// a ceiling on its decode rate: the card's bandwidth over its weights, less 256 MiB for the card's own caches.
//
// # A server that already runs
//
// If its process is found, the program, the model and the files in its flags are pinned, but not a model file that was changed or replaced after
// the server started. The spec's flash_attention, kv_type and batch are refused unless the server's flags or log show them.
package llamacpp
