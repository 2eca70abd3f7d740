//go:build linux

package main

import (
	"crypto/md5"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/benchrow/benchrow/internal/prose"
	"github.com/benchrow/benchrow/internal/test/pacedserver"
	"github.com/benchrow/benchrow/row"
)

// A tool is a benchmark client.
type tool struct {
	name, program string
	ours          bool
	loadsOnly     bool
	// note names the figures that are read, which are those that its manual gives for a stream's rate and TTFT.
	note string
	// prepare puts what the tool needs into its home folder, and gives its arguments.
	prepare func(job) ([]string, error)
	read    func(job) (reading, error)
}

// A job is a case as one tool meets it.
type job struct {
	benchCase
	url, model, home string
}

// A reading is what a tool says of decode, in tokens a second, and of TTFT, in seconds. The first
// of a list is its headline, and any others are single runs that it vouches for. A list is empty if it gives no figure.
type reading struct{ decode, ttft []float64 }

func allTools() []tool {
	peer := func(name string, prepare func(job) ([]string, error), read func(job) (reading, error), note string) tool {
		return tool{name: name, program: filepath.Join(".tools", name, "bin", name), prepare: prepare, read: read, note: note}
	}
	return []tool{
		{name: "benchrow", program: "bin/openai-row", ours: true, prepare: askBenchrow, read: readBenchrow,
			note: "verified medians of `openai-row --url`; under load with `--users`, who join over 0.8 s"},
		{name: "benchrow-batch", program: "bin/openai-row", ours: true, loadsOnly: true, prepare: askBatch, read: readBenchrow,
			note: "the same with `--concurrency`, which sends short prompts all at once"},
		peer("llama-benchy", askBenchy, readBenchy, "means of `tg_req_throughput` and `e2e_ttft`"),
		peer("aiperf", askAIPerf, readAIPerf, "medians of `output_token_throughput_per_user` and `time_to_first_token`"),
		peer("guidellm", askGuideLLM, readGuideLLM, "medians of `inter_token_latency_ms`, since its TPOT includes prefill, and `time_to_first_token_ms`"),
		peer("inference-perf", askInferencePerf, readInferencePerf, "medians of `time_per_output_token` and `time_to_first_token`, which waits for the answer and not for reasoning"),
	}
}

// words fills in a command line, in which no argument has a space, and adds those that may.
func words(format string, values []any, more ...string) []string {
	return append(strings.Fields(fmt.Sprintf(format, values...)), more...)
}

func (j job) write(name, text string) error {
	path := filepath.Join(j.home, name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666))
}

func (j job) load(name string, into any) error {
	data, err := os.ReadFile(filepath.Join(j.home, name))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// peerReading takes a peer's figures. One that is 0 or endless comes of a missing field.
func peerReading(decode, ttft float64) (reading, error) {
	if !(decode > 0 && decode < 1e12 && ttft > 0) {
		return reading{}, fmt.Errorf("its report gives a decode of %g and a TTFT of %g", decode, ttft)
	}
	return reading{[]float64{decode}, []float64{ttft}}, nil
}

func (j job) benchrow(work string, values ...any) ([]string, error) {
	common := words("--url %s --model %s --max-tokens %d --no-energy --out row", []any{j.url, pacedserver.Model, outputTokens}, "--tokenizer", j.model)
	return words(work, values, common...), nil
}

func askBenchrow(j job) ([]string, error) {
	if j.isLoad { // the load ends in the middle of each user's last reply, which is waited for
		duration := j.replyTime() * time.Duration(2*j.repeats-1) / 2
		return j.benchrow("--no-ladder --depths %d --users %d --duration %s", promptTokens, j.streams, duration)
	}
	if j.script.Reasoning > 0 {
		return j.benchrow("--depths %d --repeats %d --think", promptTokens, j.repeats)
	}
	return j.benchrow("--depths %d --repeats %d", promptTokens, j.repeats)
}

func askBatch(j job) ([]string, error) {
	return j.benchrow("--no-ladder --concurrency %d --repeats %d", j.streams, j.repeats)
}

func readBenchrow(j job) (reading, error) {
	var r row.Row
	verified := func(f row.Figure, runs ...float64) []float64 {
		if v, ok := f.Get(); ok {
			return append([]float64{v}, runs...)
		}
		return nil
	}
	switch err := j.load(filepath.Join("row", row.RowFile), &r); {
	case err != nil:
		return reading{}, err
	case r.State == row.Ended && r.Traffic != nil:
		p := r.Traffic.Points[0]
		return reading{verified(p.DecodeMedian), verified(p.TTFTMedian)}, nil
	case r.State == row.Ended && len(r.Groups) == 1:
		g := r.Groups[0]
		if j.isLoad { // a stream among others is timed with its wait for them, which the truth leaves out
			g.Decode.Values, g.TTFT.Values = nil, nil
		}
		return reading{verified(g.Decode.Figure, g.Decode.Values...), verified(g.TTFT.Figure, g.TTFT.Values...)}, nil
	}
	return reading{}, fmt.Errorf("its row is %s, with %d groups", r.State, len(r.Groups))
}

// llama-benchy cuts its prompts from a novel, which it keeps under the MD5 of its address.
func askBenchy(j job) ([]string, error) {
	const novelTokens = 128 << 10
	book := j.url + "/book"
	return words("--base-url %s/v1 --model %s --book-url %s --pp %d --tg %d --exact-tg --concurrency %d --runs %d --no-warmup --no-adapt-prompt --no-cache --skip-coherence --format json --save-result result.json",
			[]any{j.url, pacedserver.Model, book, promptTokens, outputTokens, j.streams, j.repeats}, "--tokenizer", j.model),
		j.write(fmt.Sprintf(".cache/llama-benchy/%x.txt", md5.Sum([]byte(book))), prose.Story("book", 0, novelTokens))
}

func readBenchy(j job) (reading, error) {
	var report struct {
		Benchmarks [1]struct {
			Decode struct{ Mean float64 } `json:"tg_req_throughput"`
			TTFT   struct{ Mean float64 } `json:"e2e_ttft"`
		}
	}
	if err := j.load("result.json", &report); err != nil {
		return reading{}, err
	}
	return peerReading(report.Benchmarks[0].Decode.Mean, report.Benchmarks[0].TTFT.Mean/1000)
}

// Offline, aiperf takes a tokenizer only from the hub's cache. Without the two --no flags it polls other ports.
func askAIPerf(j job) ([]string, error) {
	const repository = ".cache/huggingface/hub/models--local--tokenizer"
	revision := strings.Repeat("0", 40)
	snapshots := filepath.Join(j.home, repository, "snapshots")
	return words("profile --url %s --model %s --tokenizer local/tokenizer --endpoint-type chat --streaming --isl %d --osl %d --concurrency %d --request-count %d --no-gpu-telemetry --no-server-metrics --ui none --artifact-dir result",
			[]any{j.url, pacedserver.Model, promptTokens, outputTokens, j.streams, j.requests()}),
		errors.Join(j.write(repository+"/refs/main", revision), os.MkdirAll(snapshots, 0o777), os.Symlink(j.model, filepath.Join(snapshots, revision)))
}

func readAIPerf(j job) (reading, error) {
	var report struct {
		Decode struct{ P50 float64 } `json:"output_token_throughput_per_user"`
		TTFT   struct{ P50 float64 } `json:"time_to_first_token"`
	}
	if err := j.load("result/profile_export_aiperf.json", &report); err != nil {
		return reading{}, err
	}
	return peerReading(report.Decode.P50, report.TTFT.P50/1000)
}

func askGuideLLM(j job) ([]string, error) {
	return words("run --backend kind=openai_http,target=%s,model=%s --data kind=synthetic_text,prompt_tokens=%d,output_tokens=%d --profile kind=concurrent,streams=%d --constraint kind=max_requests,count=%d --output kind=json,path=result.json --disable-console-interactive",
		[]any{j.url, pacedserver.Model, promptTokens, outputTokens, j.streams, j.requests()}, "--tokenizer", "kind=huggingface_auto,model="+j.model), nil
}

func readGuideLLM(j job) (reading, error) {
	type metric struct{ Successful struct{ Median float64 } }
	var report struct {
		Benchmarks [1]struct {
			Metrics struct {
				Gap  metric `json:"inter_token_latency_ms"`
				TTFT metric `json:"time_to_first_token_ms"`
			}
		}
	}
	if err := j.load("result.json", &report); err != nil {
		return reading{}, err
	}
	m := report.Benchmarks[0].Metrics
	return peerReading(1000/m.Gap.Successful.Median, m.TTFT.Successful.Median/1000)
}

// Without the empty multimodal section, inference-perf would ask the route for completions.
func askInferencePerf(j job) ([]string, error) {
	const config, sharedTokens = `
api: {type: chat, streaming: true}
server: {type: vllm, base_url: %q, model_name: %q, ignore_eos: true}
tokenizer: {pretrained_model_name_or_path: %q}
load: {type: concurrent, stages: [{concurrency_level: %d, num_requests: %d}]}
data:
  type: shared_prefix
  shared_prefix: {num_groups: 1, num_prompts_per_group: %[5]d, system_prompt_len: %d, question_len: %d, output_len: %d, multimodal: {}}
storage: {local_storage: {path: result}}
`, 8
	return []string{"--config_file", "config.yml"},
		j.write("config.yml", fmt.Sprintf(config, j.url, pacedserver.Model, j.model, j.streams, j.requests(), sharedTokens, promptTokens-sharedTokens, outputTokens))
}

func readInferencePerf(j job) (reading, error) {
	var report struct {
		Successes struct {
			Latency struct {
				Gap  struct{ Median float64 } `json:"time_per_output_token"`
				TTFT struct{ Median float64 } `json:"time_to_first_token"`
			}
		}
	}
	if err := j.load("result/summary_lifecycle_metrics.json", &report); err != nil {
		return reading{}, err
	}
	return peerReading(1/report.Successes.Latency.Gap.Median, report.Successes.Latency.TTFT.Median)
}
