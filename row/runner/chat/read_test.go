package chat

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/workload"
)

func delta(d string) string {
	return `data: {"choices":[{"index":0,"delta":` + d + `,"finish_reason":null}]}` + "\n\n"
}

func closing(reason, rest string) string {
	return `data: {"choices":[{"index":0,"delta":{},"finish_reason":"` + reason + `"}]` + rest + "}\n\n"
}

const done = "data: [DONE]\n\n"

var streams = []struct {
	name, stream string
	chunks       []runner.Chunk
	report       row.Report
	done         bool
	err          string
}{
	{
		name: "Strata's shape",
		stream: delta(`{"role":"assistant","content":""}`) + ": keep-alive\n\n" + delta(`{"reasoning_content":"hm"}`) + delta(`{"content":"a b"}`) +
			closing("stop", `,"usage":{"prompt_tokens":9,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":0}},`+
				`"timings":{"cache_n":2,"prompt_n":7,"prompt_ms":500,"prompt_per_second":null,"predicted_n":5,"predicted_ms":250,"draft_n":6,"draft_n_accepted":3}`) + done,
		chunks: []runner.Chunk{{Thinking: "hm"}, {Text: "a b"}}, done: true,
		report: row.Report{
			Finish: row.FinishStop, PromptTokens: new(9), CachedTokens: new(2), OutputTokens: new(5), HiddenTokens: 13,
			PromptSeconds: new(0.5), DecodeSeconds: new(0.25), DraftsOffered: new(6), DraftsAccepted: new(3),
		},
	},
	{
		name: "usage with empty choices, and CRLF",
		stream: strings.ReplaceAll(delta(`{"role":"assistant","content":null}`)+delta(`{"content":"x"}`)+closing("length", "")+
			`data:{"choices":[],"usage":{"prompt_tokens":3,"completion_tokens":1}}`+"\n\n"+done, "\n", "\r\n"),
		chunks: []runner.Chunk{{Text: "x"}}, done: true,
		report: row.Report{Finish: row.FinishLength, PromptTokens: new(3), OutputTokens: new(1)},
	},
	{
		name:   "timings without usage",
		stream: closing("length", `,"timings":{"cache_n":1,"prompt_n":7,"predicted_n":4}`),
		report: row.Report{Finish: row.FinishLength, PromptTokens: new(8), CachedTokens: new(1), OutputTokens: new(4)},
	},
	{
		name:   "every spelling of reasoning",
		stream: delta(`{"thinking":"a"}`) + delta(`{"reasoning":"b"}`) + delta(`{"reasoning":"c","reasoning_content":"c"}`),
		chunks: []runner.Chunk{{Thinking: "a"}, {Thinking: "b"}, {Thinking: "c"}}, report: row.Report{HiddenTokens: 12},
	},
	{
		name: "log probabilities",
		stream: `data: {"choices":[{"delta":{"content":"inf"},"logprobs":{"content":[{"id":7,"token":"inf","logprob":-0.5,"top_logprobs":[` +
			`{"token":"B","logprob":null},{"token":"\"NaN","logprob":-Infinity},{"token":"D","logprob":-inf},{"token":"E","logprob":-3.4e38}]}]}}]}` + "\n",
		chunks: []runner.Chunk{{Text: "inf", IDs: []int32{7}, Logprobs: []row.SampledToken{{
			Logprob: row.Logprob{Token: "inf", Logprob: -0.5},
			Top:     []row.Logprob{{Token: "B", Logprob: impossible}, {Token: `"NaN`, Logprob: impossible}, {Token: "D", Logprob: impossible}, {Token: "E", Logprob: impossible}},
		}}}},
	},
	{
		name:   "a tool call",
		stream: delta(`{"tool_calls":[{"function":{"name":"f","arguments":"{"}}]}`) + delta(`{"tool_calls":[{"function":{"arguments":"}"}}]}`) + closing("tool_calls", ""),
		chunks: []runner.Chunk{{Text: "f{", Calls: []workload.Call{{Name: "f", Arguments: "{"}}}, {Text: "}", Calls: []workload.Call{{Arguments: "}"}}}}, report: row.Report{Finish: row.FinishStop, HiddenTokens: 33},
	},
	{
		name:   "an error, then DONE",
		stream: delta(`{"content":"x"}`) + `data: {"error":{"type":"server_error","message":"it died\u001b"}}` + "\n\n" + done,
		chunks: []runner.Chunk{{Text: "x"}}, err: `broke off its reply: it died\x1b`,
	},
	{name: "an error as a string", stream: `data: {"error":"full"}` + "\n", err: "reply: full"},
	{name: "an error field", stream: `error: {"code":500,"message":"bad"}` + "\n", err: "reply: bad"},
	{name: "DONE with no closing chunk", stream: delta(`{"content":"x"}`) + done, chunks: []runner.Chunk{{Text: "x"}}, done: true},
	{name: "an aborted reply", stream: closing("abort", "") + done, done: true},
	{name: "cut off in mid-line", stream: delta(`{"content":"x"}`) + `data: {"choices":[{"delta":{"content":"y`, chunks: []runner.Chunk{{Text: "x"}}},
	{name: "no last line break", stream: strings.TrimSpace(closing("length", "")), report: row.Report{Finish: row.FinishLength}},
	{name: "nothing"},
	{name: "broken JSON", stream: "data: {\n\n" + done, err: "line 1 of the stream"},
	{name: "not a stream", stream: `{"choices":[]}`, err: "did not stream"},
	{name: "several choices", stream: `data: {"choices":[{"index":1}]}` + "\n", err: "several choices"},
}

func TestRead(t *testing.T) {
	for _, tt := range streams {
		t.Run(tt.name, func(t *testing.T) {
			var chunks []runner.Chunk
			result, err := Read(iotest.OneByteReader(strings.NewReader(tt.stream)), func(c runner.Chunk) { chunks = append(chunks, c) })
			if (err == nil) != (tt.err == "") || err != nil && !strings.Contains(err.Error(), tt.err) {
				t.Errorf("error %v, want %q", err, tt.err)
			}
			if diff := cmp.Diff(tt.chunks, chunks) + cmp.Diff(tt.report, result.Report()) + cmp.Diff(tt.done, result.Done); diff != "" {
				t.Error(diff)
			}
		})
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestEmitsBeforeReadingOn(t *testing.T) {
	reads, emitted := 0, 0
	_, err := Read(readerFunc(func(p []byte) (int, error) {
		if emitted != reads {
			t.Errorf("read on with %d of %d chunks emitted", emitted, reads)
		}
		if reads++; reads > 3 {
			return 0, io.ErrUnexpectedEOF
		}
		return copy(p, strings.TrimSuffix(delta(`{"content":"x"}`), "\n")), nil
	}), func(runner.Chunk) { emitted++ })
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("error %v, want the reader's", err)
	}
}

func TestLimits(t *testing.T) {
	text := strings.Repeat("x", maxLineBytes/2)
	var got string
	if _, err := Read(strings.NewReader(delta(`{"content":"`+text+`"}`)), func(c runner.Chunk) { got = c.Text }); err != nil || got != text {
		t.Errorf("a long line gave %d bytes and %v", len(got), err)
	}
	for _, stream := range []string{delta(`{"content":"` + text + text + `"}`), strings.Repeat("\n", maxLines+1)} {
		if _, err := Read(strings.NewReader(stream), nil); !errors.Is(err, errLimit) {
			t.Errorf("error %v, want errLimit", err)
		}
	}
	if _, err := Read(strings.NewReader("data: "+strings.Repeat("[", 10_001)+"\n"), nil); err == nil || !strings.Contains(err.Error(), "depth") {
		t.Errorf("deep nesting gave %v", err)
	}
}

func FuzzRead(f *testing.F) {
	for _, tt := range streams {
		f.Add(tt.stream)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		var chunks []runner.Chunk
		result, _ := Read(strings.NewReader(stream), func(c runner.Chunk) { chunks = append(chunks, c) })
		if _, err := json.Marshal([]any{chunks, result.Report()}); err != nil {
			t.Errorf("the result cannot go into a journal: %v", err)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	const chunks = 256
	stream := strings.Repeat(`data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" word"}}],"created":1,"id":"chatcmpl-0123456789abcdef01234567","model":"m","object":"chat.completion.chunk"}`+"\n\n", chunks)
	for b.Loop() {
		if _, err := Read(strings.NewReader(stream), func(runner.Chunk) {}); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*chunks), "ns/chunk")
}
