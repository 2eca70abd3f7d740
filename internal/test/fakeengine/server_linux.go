package fakeengine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/tokenize"
)

const (
	serverArg = "fake-engine"
	childArg  = "fake-engine-child"
	// inherited, as an address, stands for the listener on descriptor 3.
	inherited = "inherited"
	// TemplateTokens is what its chat template adds to a prompt.
	TemplateTokens = 8
)

// Enter plays the engine and exits, if that is what this process was started for.
func Enter() {
	switch args := os.Args; {
	case len(args) >= 5 && args[1] == serverArg:
		fmt.Println(serve(args[2], args[3], args[4]))
		syscall.Exit(1)
	case len(args) >= 2 && args[1] == childArg:
		signal.Ignore(syscall.SIGTERM)
		hang()
	}
}

// command returns the command line of a server. script is a file with a [Script] as JSON.
func command(program, model, script, addr string) []string {
	return []string{program, serverArg, model, script, addr}
}

// Match returns text that is only in the command line of a server of this model file.
func Match(model string) string { return serverArg + " " + model }

func hang() {
	for {
		time.Sleep(time.Hour)
	}
}

// line is one line of a reply.
type line struct {
	Chunk  runner.Chunk `json:",omitzero"`
	Report *row.Report  `json:",omitempty"`
}

type server struct {
	Script
	tokenizer        *tokenize.Tokenizer
	words            []string
	requests, claims atomic.Int64
	arrived          atomic.Int64
	warmed           atomic.Bool
	turn             sync.Mutex
}

func serve(model, script, addr string) error {
	s := &server{words: tinymodel.Words()}
	data, err := os.ReadFile(script)
	if err == nil {
		err = json.Unmarshal(data, &s.Script)
	}
	if err == nil {
		s.tokenizer, err = tokenize.Open(model)
	}
	if err != nil {
		return err
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	go func() {
		<-stop
		s.reach(Stopping)
		syscall.Exit(0)
	}()
	if s.Child {
		child := exec.Command(os.Args[0], childArg)
		child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if err := child.Start(); err != nil {
			return err
		}
	}
	fmt.Println("fake engine: starting", s.noise())
	for _, path := range s.Write {
		path = os.ExpandEnv(path)
		fmt.Printf("write %s: %v\n", path, os.WriteFile(path, []byte(s.noise()), 0o644))
	}
	s.reach(Starting)

	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) { s.reach(Loading) })
	mux.HandleFunc("POST /unload", func(http.ResponseWriter, *http.Request) { s.reach(Unloading) })
	mux.HandleFunc("GET /claim", func(w http.ResponseWriter, _ *http.Request) {
		s.reach(Claiming(int(s.claims.Add(1) - 1)))
		_ = json.NewEncoder(w).Encode(s.noise())
	})
	mux.HandleFunc("POST /generate", s.generate)
	if addr != inherited {
		return http.ListenAndServe(addr, mux)
	}
	listener, err := net.FileListener(os.NewFile(3, inherited))
	if err != nil {
		return err
	}
	return http.Serve(listener, mux)
}

func (s *server) noise() string {
	if s.Noise == "" {
		return ""
	}
	return fmt.Sprint(s.Noise, os.Args[5:], os.Environ())
}

// reach does what the script says of a point.
func (s *server) reach(p Point) {
	if s.Gates != "" {
		if gate, err := os.Open(filepath.Join(s.Gates, string(p))); err == nil {
			for ; err == nil; _, err = os.Stat(gate.Name()) {
				_ = files.TryLock(gate)
				time.Sleep(5 * time.Millisecond)
			}
			gate.Close()
		}
	}
	switch p {
	case s.Die:
		fmt.Println("fake engine: out of luck at", p, s.noise())
		syscall.Exit(3)
	case s.Hang:
		hang()
	}
}

func (s *server) generate(w http.ResponseWriter, r *http.Request) {
	var request runner.Request
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	n := -1 // the long warm-up
	if request.MaxTokens > 1 || s.requests.Load() != 1 || s.warmed.Swap(true) {
		n = int(s.requests.Add(1) - 1)
	}
	s.reach(Asked(n))
	if s.Refuse == Asked(n) {
		http.Error(w, "not today "+r.Header.Get("Authorization")+" "+s.noise(), http.StatusInternalServerError)
		return
	}
	if s.Queue {
		s.turn.Lock()
		defer s.turn.Unlock()
	}
	send := func(l line) {
		_ = json.NewEncoder(w).Encode(l)
		_ = http.NewResponseController(w).Flush()
	}
	send(line{}) // as a role-only chunk
	prompt := TemplateTokens
	for _, m := range request.Messages {
		prompt += s.tokenizer.Count(m.Content)
	}
	chunks, report := s.compose(request)
	report.PromptTokens, report.CachedTokens = &prompt, new(0)
	report.PromptSeconds = new(max(s.Delay, time.Microsecond).Seconds())

	time.Sleep(s.Delay)
	if slices.Contains(s.Buffered, n) {
		// So long that no delay in reading it could pass for the time of its making.
		took := time.Second
		report.DecodeSeconds = new(took.Seconds())
		time.Sleep(took)
		for _, chunk := range chunks {
			_ = json.NewEncoder(w).Encode(line{Chunk: chunk})
		}
		chunks = nil
	}
	next := time.Now()
	for i, chunk := range chunks {
		if i == len(chunks)/2 {
			before := time.Now()
			s.reach(Streaming(n))
			s.meet(n)
			next = next.Add(time.Since(before))
		}
		if i == 1 {
			// More than the runner reads at once, so that on however busy a
			// machine the first chunk and the rest never share an arrival time.
			_, _ = io.WriteString(w, strings.Repeat(" ", 40<<10))
		}
		time.Sleep(time.Until(next))
		send(line{Chunk: chunk})
		next = next.Add(cmp.Or(s.Pace, time.Millisecond))
	}
	send(line{Report: &report})
}

// meet waits until the whole batch of request n has come this far.
func (s *server) meet(n int) {
	if batch := int64(s.Together); batch > 1 && n > 0 {
		full := (s.arrived.Add(1) + batch - 1) / batch * batch
		for s.arrived.Load() < full {
			time.Sleep(time.Millisecond)
		}
	}
}

// tagged gives token i of a reasoning between tags, which the tiny model spells a letter at a time.
func tagged(i, length int, word string) string {
	const opening, closing = "<think>", "</think>"
	switch fromEnd := len(closing) - (length - i); {
	case i < len(opening):
		return opening[i : i+1]
	case fromEnd >= 0:
		return closing[fromEnd : fromEnd+1]
	}
	return word
}

// compose writes the whole reply: any reasoning, then a letter if one is asked for, or else words.
func (s *server) compose(request runner.Request) (chunks []runner.Chunk, report row.Report) {
	thinking, total := 0, request.MaxTokens
	if request.Think {
		thinking = min(s.ThinkTokens, total)
	}
	report.Finish = row.FinishLength
	letter := request.TopLogprobs > 0 && thinking < total
	if letter {
		total, report.Finish = thinking+1, row.FinishStop
	}
	report.OutputTokens = &total
	for i := range total {
		if i%cmp.Or(s.ChunkTokens, 1) == 0 || i == thinking {
			chunks = append(chunks, runner.Chunk{})
		}
		c, word := &chunks[len(chunks)-1], " "+s.words[i%len(s.words)]
		switch {
		case i < thinking && s.ThinkTags:
			c.Text += tagged(i, thinking, word)
		case i < thinking:
			c.Thinking += word
		case !letter:
			c.Text += word
		case s.Logprobs:
			at := func(token string, p float64) row.Logprob { return row.Logprob{Token: token, Logprob: math.Log(p)} }
			top := []row.Logprob{at(" A", 0.5), at("A", 0.2), at(" B", 0.3)}
			c.Text, c.Logprobs = " A", []row.SampledToken{{Logprob: top[0], Top: top}}
		default:
			c.Text = " A"
		}
	}
	return chunks, report
}
