package row

// Code names a kind of finding. It is an open set: later releases add codes.
type Code string

// Findings about identity.
const (
	CodePinMismatch     Code = "pin-mismatch"
	CodeTreeDirty       Code = "tree-dirty"
	CodeBuildMismatch   Code = "build-mismatch"
	CodePromptMismatch  Code = "prompt-mismatch"
	CodeEnvMismatch     Code = "env-mismatch"
	CodeUnpinned        Code = "unpinned"
	CodeTreeAbsent      Code = "tree-absent"
	CodeSettingUnread   Code = "setting-unread"
	CodeSettingUnused   Code = "setting-unused"
	CodeCacheLimited    Code = "cache-limited"
	CodeEncodingGuessed Code = "encoding-guessed"
	CodeRandomWeights   Code = "random-weights"
	CodeSimulated       Code = "simulated"
	CodeOwnTimings      Code = "own-timings"

	CodeVariablesDropped  Code = "variables-dropped"
	CodeBodyUnsent        Code = "body-unsent"
	CodeCPUFeaturesUnused Code = "cpu-features-unused"
	CodeGPUUnused         Code = "gpu-unused"
	CodeKernelsCompiled   Code = "kernels-compiled"
)

// Findings about the machine and the life of the row.
const (
	CodeFenceOpen         Code = "fence-open"
	CodeAdmissionRefused  Code = "admission-refused"
	CodeResidencyMismatch Code = "residency-mismatch"
	CodeResidencyUnknown  Code = "residency-unknown"
	CodeMemoryNotReleased Code = "memory-not-released"
	CodeForeignProcess    Code = "foreign-process"
	CodeCardClosed        Code = "card-closed"
	CodeCardLocked        Code = "card-locked"
	CodeGuardTripped      Code = "guard-tripped"
	CodeThermalThrottle   Code = "thermal-throttle"
	CodeHardwareSlowdown  Code = "hardware-slowdown"
	CodePowerLimitChanged Code = "power-limit-changed"
	CodePowerCapped       Code = "power-capped"
	CodeSwapping          Code = "swapping"
	CodeHostBusy          Code = "host-busy"
	CodeClockJumped       Code = "clock-jumped"
	CodeEngineFailed      Code = "engine-failed"
	CodeInterrupted       Code = "interrupted"
	CodeWriteFailed       Code = "write-failed"
	CodeBundleFull        Code = "bundle-full"
	CodeThresholdLoosened Code = "threshold-loosened"
	CodeEvidenceMissing   Code = "evidence-missing"
)

// Findings about runs and tasks.
const (
	CodeCountUnverified    Code = "count-unverified"
	CodeCountMismatch      Code = "count-mismatch"
	CodeVocabularyUnpinned Code = "vocabulary-unpinned"
	CodeVocabularySuspect  Code = "vocabulary-suspect"
	CodeVocabularyUnread   Code = "vocabulary-unread"
	CodeCountByIDs         Code = "count-by-ids"
	CodeSplitDiffers       Code = "split-differs"
	CodePromptTruncated    Code = "prompt-truncated"
	CodePromptCached       Code = "prompt-cached"
	CodeTooFewTokens       Code = "too-few-tokens"
	CodeAboveCeiling       Code = "above-ceiling"
	CodeClockDisagrees     Code = "clock-disagrees"
	CodeStreamIncomplete   Code = "stream-incomplete"
	CodeEngineRestarted    Code = "engine-restarted"
	CodeLoadInTTFT         Code = "load-in-ttft"
	CodeSlowFirstRun       Code = "slow-first-run"
	CodeOutlier            Code = "outlier"
	CodeDrift              Code = "drift"
	CodeOutputLooped       Code = "output-looped"
	CodeOutputShort        Code = "output-short"
	CodePromptRepeated     Code = "prompt-repeated"
	CodeRequestsQueued     Code = "requests-queued"
	CodeUnparsedScored     Code = "unparsed-scored"
	CodeAnswersUnparsed    Code = "answers-unparsed"
	CodeKeyLopsided        Code = "key-lopsided"
	CodeColumnsIgnored     Code = "columns-ignored"
	CodeItemsRefused       Code = "items-refused"
	CodeAccuracyLow        Code = "accuracy-low"
	CodeFidelityLow        Code = "fidelity-low"
	CodeTemplateDiffers    Code = "template-differs"
	CodeNoLogprobs         Code = "no-logprobs"
	CodeSuiteDiffers       Code = "suite-differs"
	CodeNotMeasured        Code = "not-measured"
	CodeStreamDisturbed    Code = "stream-disturbed"
	CodeRunsLost           Code = "runs-lost"
	CodeClientBehind       Code = "client-behind"
	CodeSaturated          Code = "saturated"
	CodeTooFewRequests     Code = "too-few-requests"
)

// Findings about energy.
const (
	CodeNoMeter          Code = "no-meter"
	CodeWindowShort      Code = "window-short"
	CodeWindowUncovered  Code = "window-uncovered"
	CodeSensorStale      Code = "sensor-stale"
	CodePeakBelowMean    Code = "peak-below-mean"
	CodeBoxUnmoved       Code = "box-unmoved"
	CodeBoxBelowBoards   Code = "box-below-boards"
	CodeIdleUnsettled    Code = "idle-unsettled"
	CodeMetersDisagree   Code = "meters-disagree"
	CodePowerImplausible Code = "power-implausible"
	CodeWindowPaused     Code = "window-paused"
	CodeIdleAwake        Code = "idle-awake"

	CodeEnergyIncludesCPU Code = "energy-includes-cpu"
)

// Findings about the record.
const (
	CodeDuplicateKey       Code = "duplicate-key"
	CodeChecksumMismatch   Code = "checksum-mismatch"
	CodeSchemaInvalid      Code = "schema-invalid"
	CodeDerivationMismatch Code = "derivation-mismatch"
	CodeSignatureInvalid   Code = "signature-invalid"
	CodeSignatureIntact    Code = "signature-intact"
	CodeStrayFile          Code = "stray-file"
	CodeForeignFile        Code = "foreign-file"
	CodeEvidenceAbsent     Code = "evidence-absent"
	CodeOlderRules         Code = "older-rules"
	CodeSuperseded         Code = "superseded"
	CodeTooNew             Code = "too-new"
	CodePercentileDiffers  Code = "percentile-differs"
	CodeImported           Code = "imported"
)

// Cure says what to do about a finding of this kind; it is empty for an unknown code.
func (c Code) Cure() string { return cures[c] }

var cures = map[Code]string{
	CodePinMismatch:     "Restore the file, or update its expected digest; leave the engine's and the model's files alone while a row runs.",
	CodeTreeDirty:       "Check out the expected commit, and commit, stash or remove the listed files.",
	CodeBuildMismatch:   "Build the engine from the source tree that the row names.",
	CodePromptMismatch:  "Use the reference row's depths, repeats and prompt file.",
	CodeEnvMismatch:     "Check the engine's log for why it did not take the setting, and ask for what it supports.",
	CodeUnpinned:        "Let benchrow launch the engine, or name its local process with --pid.",
	CodeTreeAbsent:      "Build from a git checkout if the row should name a commit.",
	CodeSettingUnread:   "Read the value in force from the engine's log: in the bundle, or with --url the server's own.",
	CodeCacheLimited:    "Measure the sessions in a row of their own, with the engine's prompt cache on.",
	CodeSettingUnused:   "For more runs, add prompts to the file: six of one depth give an interval.",
	CodeEncodingGuessed: "Save the file as UTF-8: in another code page those characters stand for other letters.",
	CodeRandomWeights:   "Run a row on a real model with --model.",
	CodeSimulated:       "Run a row on a real engine and real GPUs.",
	CodeOwnTimings:      "Let benchrow send the requests, as with openai-row.",

	CodeVariablesDropped:  "Pass each on with --env NAME=VALUE, or unset it.",
	CodeBodyUnsent:        "Remove those keys from the bodies, or use an engine that takes them.",
	CodeCPUFeaturesUnused: "Use a build for this processor; for llama.cpp, build with -DGGML_NATIVE=ON.",
	CodeGPUUnused:         "Use a build of the engine for this GPU; its log in the bundle says why it took none.",
	CodeKernelsCompiled:   "Run the row again: this build's compile cache is now warm.",

	CodeFenceOpen:         "Run `benchrow doctor` to see what this machine needs for network isolation.",
	CodeAdmissionRefused:  "Use a smaller model, context or KV type, or free the memory or disk that is short.",
	CodeResidencyMismatch: "Use a GPU build of the engine and a model and context that fit, or allow more GPUs with --cards.",
	CodeResidencyUnknown:  "Run `benchrow doctor` to see what this machine needs to attribute GPU memory.",
	CodeMemoryNotReleased: "End what the engine left on the GPU before the next row.",
	CodeForeignProcess:    "Stop the other process, or choose another GPU with --cards.",
	CodeCardClosed:        "Give this user the GPU's device nodes.",
	CodeCardLocked:        "Wait for the other row with --wait, or choose another GPU with --cards.",
	CodeGuardTripped:      "Remove the cause, or raise the limit in the spec's [guard] table.",
	CodeHardwareSlowdown:  "Check the GPU's power supply and cooling.",
	CodeThermalThrottle:   "Improve the cooling, or let the GPU rest before the row.",
	CodePowerLimitChanged: "Set the power limit before the row, and leave it.",
	CodePowerCapped:       "None is needed; compare only with rows at the same limit.",
	CodeSwapping:          "Free some memory, or use a smaller model.",
	CodeHostBusy:          "Stop other work on the machine while a row runs.",
	CodeClockJumped:       "None is needed: figures use the monotonic clock. Do not suspend the machine during a row.",
	CodeEngineFailed:      "Read the engine's log in the bundle.",
	CodeInterrupted:       "Run the row again.",
	CodeWriteFailed:       "Free some disk space, or choose another --out.",
	CodeBundleFull:        "Ask for fewer or shorter runs, or divide them among the rows of a sweep.",
	CodeThresholdLoosened: "Remove the setting from the spec's [thresholds] table.",
	CodeEvidenceMissing:   "Run the row again.",

	CodeCountUnverified:    "Run `benchrow recount DIR --model PATH` with the model's GGUF file or tokenizer.json; if the engine sent no counts, measure it directly, without a proxy.",
	CodeCountMismatch:      "Measure the engine directly, without a proxy, and check that the vocabulary is the model's.",
	CodeVocabularyUnpinned: "Let benchrow launch the engine, so that the model's own file is hashed.",
	CodeVocabularySuspect:  "Use a GGUF whose tokenizer.ggml.pre is the model's own, such as its publisher's; an import from safetensors may get it wrong.",
	CodeVocabularyUnread:   "Give the model's tokenizer.json, or the folder that has it, with --tokenizer; or later to `benchrow recount DIR --model PATH`.",
	CodeCountByIDs:         "Run `benchrow recount DIR --model PATH` with the model's tokenizer.json.",
	CodeSplitDiffers:       "None is needed for speed. The model reads other tokens than its tokenizer gives, which can change its answers; another version of the engine may not do so.",
	CodePromptTruncated:    "Raise --ctx, and remove whatever shortens prompts on their way to the engine.",
	CodePromptCached:       "Let benchrow launch the engine, or use a fresh --salt and prompts with different openings.",
	CodeTooFewTokens:       "Raise --max-tokens, or use a prompt that draws a longer answer.",
	CodeAboveCeiling:       "Check the ceiling; if it is right, the engine's count or clock is wrong.",
	CodeClockDisagrees:     "Remove whatever buffers or delays the stream between the engine and benchrow.",
	CodeStreamIncomplete:   "Read the engine's log in the bundle, and measure it directly, without a proxy.",
	CodeEngineRestarted:    "Read the engine's log for why it restarted, and keep other clients away from it.",
	CodeStreamDisturbed:    "Measure the engine directly, without a proxy or other clients, and keep the machine quiet.",
	CodeRunsLost:           "Remove the cause that the runs' own findings name, or raise --spares.",
	CodeLoadInTTFT:         "None is needed; compare TTFT only within one version of the engine.",
	CodeSlowFirstRun:       "None is needed: the median resists it. More --repeats narrow the interval.",
	CodeOutlier:            "Look for other work on the machine at that time; more --repeats narrow the interval.",
	CodeDrift:              "Let the machine reach a steady temperature first, stop other work, and compare rows that were run in turns.",
	CodeOutputLooped:       "Measure natural prompts with --prompts FILE, which a model answers without looping.",
	CodeOutputShort:        "Lower --max-tokens to what the model writes, so that rows do the same work; if the context filled, raise --ctx.",
	CodePromptRepeated:     "Put each prompt into the file once; for more runs, add other prompts.",
	CodeRequestsQueued:     "Give the server as many parallel slots as streams, if it has that setting.",
	CodeClientBehind:       "Leave benchrow a core, with a lower --threads or by stopping other work, and do not suspend it.",
	CodeSaturated:          "None is needed; for percentiles, lower --rate.",
	CodeTooFewRequests:     "Raise --duration.",
	CodeUnparsedScored:     "Count an answer without a letter as wrong, and keep it out of calibration.",
	CodeKeyLopsided:        "Shuffle each item's options, or hold the accuracy against that score.",
	CodeColumnsIgnored:     "If one holds a passage, options or the key, name it with --fields.",
	CodeAnswersUnparsed:    "Read the answers with benchrow show ROW --answers; a model that reasons first needs --think.",
	CodeItemsRefused:       "Raise --ctx or --think-budget.",
	CodeFidelityLow:        "Use a larger quant or KV type, or lower least_fidelity in the spec.",
	CodeTemplateDiffers:    "Score with the engine and the model file that the other row names, or have it run again with --fidelity.",
	CodeAccuracyLow:        "Check the model and its template, or lower least_accuracy in the spec.",
	CodeNoLogprobs:         "Use an engine that reports log probabilities.",
	CodeSuiteDiffers:       "Run the row again with --suite, and this release.",
	CodeNotMeasured:        "Ask for the workload that gives this figure.",

	CodeNoMeter:          "Run `benchrow doctor` to see which meters this machine has.",
	CodeWindowShort:      "Give the window more work: a longer task, or --require energy to wait for a slow meter.",
	CodeWindowUncovered:  "Check that the meter answers throughout the row.",
	CodeSensorStale:      "Use a longer window, or a meter that updates more often.",
	CodePeakBelowMean:    "Take the peak of the summed draw, over the same GPUs as the mean.",
	CodeBoxUnmoved:       "Check that this meter feeds the machine on which the engine runs.",
	CodeBoxBelowBoards:   "Check that the machine is plugged into this meter, and use a longer window.",
	CodeIdleUnsettled:    "Let the GPUs rest, with nothing else on them, before the row.",
	CodeMetersDisagree:   "Use a longer window; if it persists, trust neither of this GPU's meters.",
	CodePowerImplausible: "Update the GPU's driver, or measure the whole machine with --meter.",
	CodeWindowPaused:     "Raise --max-tokens or use a larger model, so that requests outlast the pauses between them.",
	CodeIdleAwake:        "None is needed for gross figures; compare net ones only at equal states.",

	CodeEnergyIncludesCPU: "Compare it only with that of other such chips, or measure whole machines with --meter.",

	CodeDuplicateKey:       "Give each key its own name; most JSON readers silently keep only one.",
	CodeChecksumMismatch:   "Get the bundle again from its publisher.",
	CodeSchemaInvalid:      "Get the bundle again from its publisher, or update benchrow.",
	CodeDerivationMismatch: "Trust no figure in this row; get the bundle again from its publisher.",
	CodeSignatureInvalid:   "Check the signers file, and get the bundle again from its publisher.",
	CodeSignatureIntact:    "Name the publisher's key in a file of allowed signers, and pass it with --signers.",
	CodeStrayFile:          "None is needed; a file manager left it there.",
	CodeForeignFile:        "Take figures from row.json or `benchrow report`, and none from that file.",
	CodeEvidenceAbsent:     "Ask the publisher for the whole bundle.",
	CodeOlderRules:         "None is needed.",
	CodeSuperseded:         "Quote today's figure, which compare, report and export use; run the row again for one that is withheld.",
	CodeTooNew:             "Update benchrow.",
	CodePercentileDiffers:  "Take the 95th percentile by nearest rank, or name the convention.",
	CodeImported:           "Run the configuration with benchrow for figures that can be verified.",
}
