// Package ollama is the arm for Ollama: a [runner.Engine] that launches a
// server of its own against the user's store, or measures one that already runs.
//
// It never pulls, changes or deletes a model: its server gets a scratch store,
// with links to the user's blobs or an imported GGUF file. It is not a general
// client for Ollama's API, and it leaves out cloud models and images.
//
// # The model
//
// A tag's store is the one that was named, or the first of these that has the tag: OLLAMA_MODELS, ~/.ollama/models, the
// one that the system service's unit names, and the usual folders of that service. A name in manifests-v2 goes before one in
// manifests. Where a tag lists a manifest for each runner, the llamacpp one is taken, or else the ggml one.
//
// Of a tag, the manifest and any such list are pinned, and each blob against the digest in the manifest. Of a GGUF file,
// the file is, and the manifest and blobs that the import made. So are the program and everything in its lib/ollama. A snap's
// command is only a link to snap's launcher, so the real program must be named.
//
// A model that Ollama imported from a Hugging Face folder may get the wrong vocabulary, which the row notes as vocabulary-suspect.
//
// # The server's settings
//
// The spec's env overrides these. They are read back from the server's log and its runner's, and the context from /api/ps.
// A difference is env-mismatch, and engine.ran shows what was in force.
//
//	OLLAMA_FLASH_ATTENTION    --flash-attention, or 1 for a quantized cache; otherwise unset,
//	                          so that Ollama checks the card and the model
//	OLLAMA_KV_CACHE_TYPE      --kv-type, or f16
//	OLLAMA_NUM_PARALLEL       --slots, or the highest --concurrency, or 1
//	OLLAMA_SCHED_SPREAD       1 if --cards names several
//	OLLAMA_VULKAN             1 for a card that CUDA does not drive; with CUDA, the HIP,
//	                          ROCm and Vulkan devices are hidden
//	OLLAMA_IGPU_ENABLE        1 if the chosen GPU is integrated
//	OLLAMA_DEBUG              1, since older versions show cache hits only in the debug log
//	OLLAMA_KEEP_ALIVE         -1
//	OLLAMA_MAX_LOADED_MODELS  1
//	OLLAMA_NOPRUNE            1
//	OLLAMA_NO_CLOUD           1
//	LLAMA_ARG_CACHE_RAM       0
//
// The command "ollama serve" has no flags, so engine arguments are load options; --batch sets num_batch. Since 0.30 Ollama's
// runner is llama-server, so the log of the load, config files and reasoning levels are treated as in package llamacpp.
//
// A replayed request body is put into Ollama's terms: samplers, stop strings, tools and their calls, format, reasoning and log
// probabilities. Other keys, and load options, get body-unsent.
//
// # What Ollama does not say
//
//   - It cuts a long prompt, or shifts the context, and answers 200. The arm sends truncate and shift as false, and the prompt is recounted.
//   - It counts cached prompt tokens as if it had read them. Each prompt has its own opening, and the cache's use is read
//     from the reply or the log.
//   - It can end a stream with neither done nor an error, as it does after 31 equal tokens. The arm requires done, and names that cause.
//   - It lets a model think unless told not to. The arm sends think with every request, and the first answer token is timed apart.
//   - It lets gpt-oss think whatever it is told. That reasoning is timed as output.
//   - It times one token at a microsecond. The arm gives no rate for it.
//   - It reads the model's metadata again for each request, inside TTFT. That time is engine_load_s.
//   - It reloads a model without a word. The arm watches the runner's process, /api/ps and the load time.
//   - It reports size_vram equal to size when it could not tell. That is believed only if the driver shows the memory.
//   - It reports the same for a draft's layers, or with experts on the CPU. The arm goes by the runner's log, so
//     with --url a model that has a draft is never whole.
//   - It counts input embeddings, which stay on the CPU, as GPU memory. The arm expects only the bytes that belong
//     on a GPU, read from the model's file.
//   - It decodes speculatively by default for some tags. The arm records that, and each request's drafts from the log.
//   - It picks the batch by context and free memory, and gives some architectures one slot. Both are read back.
//   - It gives a model that takes images a context of 2048 or more. The arm asks for that much, and refuses a smaller one.
//   - It takes sampler defaults from the model and the version. The arm sends every sampler.
//
// # A server that already runs
//
// The vocabulary and the sizes come from /api/show, and there is no log. A proxy in front of the server is not taken for its process.
// Another user's server, as the system service is, is taken to be that user's one "ollama serve", and its program is pinned by the
// path on its command line.
//
// Version 0.33.0-rc2 was tried by hand both ways, launched and already running, with llama-server b9222 as its runner.
package ollama
