// Package tokenize counts tokens without asking the engine, and judges an
// engine's count against its own.
//
// A Tokenizer gives the ids that llama.cpp build 9222 gives for a SentencePiece
// or BPE vocabulary from a GGUF file or a Strata tokenizer folder (Open), from
// Ollama's /api/show (FromMetadata) or from plain values (New). Of a
// tokenizer.json (Open), it gives the ids of Hugging Face's tokenizers. A
// vocabulary it does not know is an error: another one is never put in its place.
//
// Checking a count has two halves. Tokenizer.Recount observes the generated
// text and needs the vocabulary. Judge compares that observation with the
// engine's claim and needs nothing else, so anyone can repeat it.
//
// The package applies no chat template.
//
// # Sources
//
// The ids are the same for special tokens and invalid UTF-8 too; the tests compare them on seeded
// Unicode text. Pre-tokenizers whose names are newer than build 9222 follow later source, and were
// not compared with a running llama.cpp.
//
// Files of Ollama's library may name the pre-tokenizer "default", or none, where the model has a
// rule of its own. As in Ollama, the architecture then decides (gptoss, mistral3, llama4, lfm2,
// glm4moelite), or Llama 3's tokens do. A llama vocabulary whose pre-tokenizer is gemma4 is read as
// gemma4.
//
// A tokenizer.json may have byte fallback, ignore_merges and added tokens; its truncation and
// padding are ignored. docs/tokenizers.md lists the known parts. It never has the
// [Tokenizer.Digest] of a GGUF file. A Strata folder holds vocab.json, merges.txt and
// token_type.json, and is split by the qwen35 rule, as in Strata.
//
// # Judging a count
//
// A model can spell one text in several ways, so tokenizing its output again need not give its
// count. A [Recount] therefore has the canonical count, the fewest pieces that can spell the text,
// and its bytes. Hidden tokens are counted but have no text: the end token, a stop string, think
// tags.
//
// Whatever the [Tolerance], a count is a [Mismatch] if it is:
//
//   - above the request's limit, or below it when the engine stopped for length with room left in
//     the context;
//   - below the fewest pieces, or below the number of chunks, log probability entries or ids
//     received;
//   - above the ids plus hidden tokens or, without ids, above the bytes plus hidden tokens.
//
// Otherwise the first of these that fits decides, and if none does it is a mismatch. A count may
// exceed any tolerance by the hidden tokens.
//
//   - As many ids as the count, which spell the text: [Exact], [ByIDs].
//   - Fewer ids, by no more than the hidden tokens: [WithinTolerance], ByIDs.
//   - As many log probability entries, and the recount within three times the tolerance: Exact,
//     [ByLogprobs].
//   - The count equals the recount and the fewest pieces: Exact, [ByRecount].
//   - The count equals the recount and the chunks: Exact, [ByChunks].
//   - The recount is within the tolerance: WithinTolerance, ByRecount.
//   - The chunks are within the tolerance, and the recount within three times it: WithinTolerance,
//     ByChunks.
//
// Rows use [JudgeSpelling], and those of the first rules [Judge]. JudgeSpelling also lets a count
// stand that is within the tolerance of the fewest pieces that can spell the chunks one by one, if
// a chunk has three or fewer on average: at any distance below the recount, and up to three times
// the tolerance above it.
//
// # Where counts can differ
//
//   - Under gpt-4o and tekken, later llama.cpp builds count combining marks as letters, which
//     changes Hindi, Thai and Khmer. Character categories are those of Unicode 15.1, and a GGUF
//     file's text is not normalized.
//   - llama.cpp makes some tokens special by their spelling, such as </s>. So does this package;
//     Strata does not.
//   - Phi-3 strips whitespace after special tokens, which llama.cpp infers from general.name.
//     Ollama withholds that key, so [FromMetadata] infers it from the phi3 architecture. A Phi-3
//     stored under another one gets a different digest.
//   - Where llama.cpp aborts, this package goes on. Under BPE, the bytes of a value above U+10FFFF
//     become U+FFFD.
//
// # Limits
//
//   - A GGUF header: 64 MiB, 65,536 keys, 262,144 tensors, 2,097,152 elements in an array, and no
//     nested arrays.
//   - A vocabulary: 1,048,576 tokens of up to 4,096 bytes, and 2,097,152 merges.
//   - A file in a Strata folder: 32 MiB.
//   - A tokenizer.json: 128 MiB, 262,144 added tokens, 64 parts, and expressions of 16 KiB.
//   - An expression that backtracks: 10 s, and 20 µs a byte; [Tokenizer.Err] then reports it.
package tokenize
