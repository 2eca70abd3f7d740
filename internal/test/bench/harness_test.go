//go:build linux

package bench

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/benchrow/benchrow/energy"
	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/test/nvmlstub"
	"github.com/benchrow/benchrow/internal/test/pacedserver"
	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/nvml"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/chat"
	"github.com/benchrow/benchrow/sandbox"
	"github.com/benchrow/benchrow/tokenize"
)

// serve is an OpenAI-style server that sends its first token at once, and each
// further one on a fixed schedule.
func serve(addr, model, pace string) {
	tokenizer, err := tokenize.Open(model)
	step, paceErr := time.ParseDuration(pace)
	if err != nil || paceErr != nil {
		log.Fatal(err, paceErr)
	}
	log.Fatal(http.ListenAndServe(addr, pacedserver.New(tokenizer, pacedserver.Script{Step: step})))
}

// paced is that server's arm. It reads the stream with the code of the real arms.
type paced struct {
	step   time.Duration
	where  residency.Verdict
	before func(runner.Request) // called ahead of each timed request
}

func (p paced) Plan(_ context.Context, setup *runner.Setup) (*runner.Plan, error) {
	self, model := identity.Self().Path, setup.Spec.Model
	tokenizer, err := tokenize.Open(model)
	return &runner.Plan{
		Kind: "paced", Simulated: true, Tokenizer: tokenizer, ExpectedGPUBytes: 1 << 30,
		Files:   []identity.File{{Role: row.RoleEngine, Path: self}, {Role: row.RoleModel, Path: model}},
		Command: []string{self, "serve", fmt.Sprint("127.0.0.1:", setup.Port), model, p.step.String()},
	}, err
}

func (paced) Ready(ctx context.Context, s *runner.Server) error {
	return s.Await(ctx, func() error { return s.Get(ctx, "/health", nil) })
}

func body(request runner.Request) []byte {
	messages, _ := json.Marshal(request.Messages)
	return fmt.Appendf(nil, `{"messages":%s,"max_tokens":%d}`, messages, request.MaxTokens)
}

func (p paced) Generate(ctx context.Context, x *runner.Exchange, request runner.Request) (row.Report, error) {
	if p.before != nil {
		p.before(request)
	}
	stream, err := x.Stream(ctx, chat.Path, body(request))
	if err != nil {
		return row.Report{}, err
	}
	result, err := chat.Read(stream, x.Emit)
	return result.Report(), err
}

func (p paced) Claim(context.Context, *runner.Server) (runner.Claim, error) {
	return runner.Claim{Claim: row.Claim{Residency: residency.Claim{Verdict: p.where}}}, nil
}

func (paced) Unload(context.Context, *runner.Server) error { return nil }

func pacedRow(b *testing.B, p paced, spec runner.Spec, options runner.Options) *row.Row {
	if spec.Model == "" {
		_, spec.Model = rowtest.Tokenizer(b)
	}
	spec.Out, spec.Depths = filepath.Join(b.TempDir(), "row"), []int{256}
	r := must(runner.Run(b.Context(), p, spec, options))(b).Row
	if r.Verdict != row.VerdictValid {
		b.Fatal(r.Findings)
	}
	return r
}

func BenchmarkDecodeRate(b *testing.B) {
	for _, rate := range []float64{100, 1000} {
		decode := pacedRow(b, paced{step: time.Duration(1e9 / rate), where: residency.CPU}, runner.Spec{NoEnergy: true}, runner.Options{}).Groups[0].Decode
		off := func(v float64) float64 { return math.Abs(v/rate-1) * 100 }
		worst := max(off(*decode.Min), off(*decode.Max))
		result(fmt.Sprintf("Decode of a stream paced at %.0f tok/s", rate), fmt.Sprintf("%.2f tok/s; the worst of six runs is %.3f%% off", *decode.Value, worst), "the true rate", "within 0.5%", worst <= 0.5)
	}
}

func BenchmarkTTFT(b *testing.B) {
	_, model := rowtest.Tokenizer(b)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(b)
	listener.Close()
	server := exec.Command(identity.Self().Path, "serve", listener.Addr().String(), model, "1ms")
	must(0, server.Start())(b)
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()

	// The bare client gets the same requests in turn with the row's, on a connection that it keeps open.
	var bare []float64
	ask := func(request runner.Request) {
		payload := body(request)
		start := time.Now()
		reply, err := http.Post("http://"+listener.Addr().String()+chat.Path, "application/json", bytes.NewReader(payload))
		if err != nil {
			return // it is still starting
		}
		defer reply.Body.Close()
		lines := bufio.NewReader(reply.Body)
		if line, _ := lines.ReadString('\n'); strings.Contains(line, "content") {
			bare = append(bare, time.Since(start).Seconds()*1000)
		}
		_, _ = io.Copy(io.Discard, lines)
	}
	r := pacedRow(b, paced{step: time.Millisecond, where: residency.CPU, before: ask}, runner.Spec{Model: model, Repeats: 200, MaxTokens: 32, NoEnergy: true}, runner.Options{})
	ours := *r.Groups[0].TTFT.Value * 1000
	result("TTFT through the sandbox, median of 200", fmt.Sprintf("%.2f ms: %+.2f ms", ours, ours-median(bare)), fmt.Sprintf("net/http, unfenced: %.2f ms", median(bare)), "under 1 ms added", ours-median(bare) < 1)
}

func BenchmarkSupervisorCPU(b *testing.B) {
	_, model := rowtest.Tokenizer(b)
	state := nvmlstub.TwoCards()
	b.Setenv(nvmlstub.StateVariable, nvmlstub.New(b, state).Path())
	library := must(nvml.Open(nvml.WithPath(filepath.Join(nvmlstub.Build(b, nvmlstub.Options{}), nvmlstub.FileName))))(b)
	defer library.Close()

	// From the first run of the ladder to the start of its last, bookkeeping between requests included.
	var cpu []time.Duration
	var at []time.Time
	options := runner.Options{Driver: library, Meters: []energy.Meter{library.Meter()}, Progress: func(p runner.Progress) {
		if p.Phase == row.PhaseMeasure {
			var use syscall.Rusage
			must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &use))(b)
			cpu, at = append(cpu, time.Duration(use.Utime.Nano()+use.Stime.Nano())), append(at, time.Now())
		}
	}}
	// A demo records its meters but makes no energy windows.
	r := pacedRow(b, paced{step: 4 * time.Millisecond, where: residency.Unknown}, runner.Spec{Model: model, Demo: true, Repeats: 16, Cards: []runner.Card{"0", "1"}}, options)
	if cards := slices.DeleteFunc(r.Energy.Sources, func(s energy.Source) bool { return s.Kind != energy.Card }); len(cards) != 2 {
		b.Fatalf("%d cards were recorded", len(cards))
	}
	share := float64(cpu[len(cpu)-1]-cpu[0]) / float64(at[len(at)-1].Sub(at[0])) * 100
	result("benchrow's CPU: 250 tok/s, two stand-in GPUs at 10 Hz", fmt.Sprintf("%.1f%%", share), "one core", "under 5%", share < 5)
}

func BenchmarkSandboxStart(b *testing.B) {
	var times []float64
	var proofs []sandbox.Proof
	for range 21 {
		start := time.Now()
		box := must(sandbox.Start(b.Context(), sandbox.Config{Argv: []string{"/bin/true"}, Bubblewrap: testenv.Tool(b, "bwrap")}))(b)
		times, proofs = append(times, time.Since(start).Seconds()*1000), box.Proofs()
		must(0, box.Close())(b)
	}
	result(fmt.Sprintf("Sandbox start, uid %d: netns %s, ip_filter %s", os.Getuid(), proofs[0].State, proofs[1].State), fmt.Sprintf("%.0f ms", median(times)), "", "under 150 ms", median(times) < 150)
}
