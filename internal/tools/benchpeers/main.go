//go:build linux

// Command benchpeers sets openai-row beside other people's benchmark clients, against a simulated server
// whose true rate and TTFT are known, and prints the tables of docs/performance.md. `make bench-peers`
// installs them, and runs it at the root of the checkout in a network namespace with only loopback.
// A missed target is printed as missed, and fails nothing.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/test/pacedserver"
	"github.com/benchrow/benchrow/tokenize"
)

func main() {
	log.SetFlags(0)
	toolNames := flag.String("tools", "", "run only these `tools`, with commas between them")
	caseNames := flag.String("cases", "", "run only these `cases`, with commas between them")
	model := flag.String("tokenizer", ".tools/models/smollm2", "the `folder` of a Hugging Face model")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, *toolNames, *caseNames, *model); err != nil {
		log.Fatal("benchpeers: ", err)
	}
}

func run(ctx context.Context, toolNames, caseNames, model string) error {
	tools, toolErr := choose(allTools(), toolNames, func(t tool) string { return t.name })
	cases, caseErr := choose(allCases(), caseNames, func(c benchCase) string { return c.name })
	if err := errors.Join(toolErr, caseErr, onlyLoopback()); err != nil {
		return err
	}
	model, err := filepath.Abs(model)
	if err != nil {
		return err
	}
	tokenizer, err := tokenize.Open(model)
	if err != nil {
		return err
	}
	all := results{tools: tools, cases: cases, cells: map[cell]result{}}
	var mu sync.Mutex
	var failures []error
	var faults, loads []func()
	for _, c := range cases {
		for _, t := range tools {
			task := func() {
				if ctx.Err() != nil {
					return
				}
				start := time.Now()
				r, err := try(ctx, t, c, model, tokenizer)
				mu.Lock()
				defer mu.Unlock()
				if err != nil {
					failures = append(failures, fmt.Errorf("%s, case %s: %w", t.name, c.name, err))
					return
				}
				all.cells[cell{t.name, c.name}] = r
				log.Printf("%s, case %s, in %.0f s: %s", t.name, c.name, time.Since(start).Seconds(), c.errors(r))
			}
			if c.isLoad {
				loads = append(loads, task)
			} else if !t.loadsOnly {
				faults = append(faults, task)
			}
		}
	}
	// One stream needs little of a core. A load has the whole machine.
	if _, err := measure(func() error { return onOwnCores(faults) }); err != nil { // which ends what they left running
		return err
	}
	for _, task := range loads {
		task()
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	all.print(os.Stdout)
	return errors.Join(failures...)
}

// choose keeps those of a list that are named, or all if none is.
func choose[T any](all []T, names string, name func(T) string) ([]T, error) {
	known, wanted := each.Map(all, name), strings.Fields(strings.ReplaceAll(names, ",", " "))
	for _, w := range wanted {
		if !slices.Contains(known, w) {
			return nil, fmt.Errorf("there is no %q; choose among %s", w, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(all, func(v T) bool { return len(wanted) > 0 && !slices.Contains(wanted, name(v)) }), nil
}

func onlyLoopback() error {
	interfaces, err := net.Interfaces()
	if slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }) {
		return errors.New("the tools could reach a network from here; run `make bench-peers`, which cuts them off")
	}
	return err
}

// try runs one tool on one case, with a server and a home folder of its own. The folder stays if the tool fails.
func try(ctx context.Context, t tool, c benchCase, model string, tokenizer *tokenize.Tokenizer) (r result, _ error) {
	home, err := os.MkdirTemp("", "benchpeers-")
	if err != nil {
		return r, err
	}
	paced := pacedserver.New(tokenizer, c.script)
	server := httptest.NewServer(paced)
	defer server.Close()
	j := job{benchCase: c, url: server.URL, model: model, home: home}
	args, err := t.prepare(j)
	if work := func() error { return execute(ctx, home, t.program, args) }; err == nil && c.isLoad {
		r.cost, err = measure(work)
	} else if err == nil {
		err = work()
	}
	if r.Served = paced.Served(); err == nil && r.Requests < int64(c.requests()) {
		err = fmt.Errorf("it read %d replies of %d", r.Requests, c.requests())
	}
	if err == nil {
		r.reading, err = t.read(j)
	}
	if err != nil {
		return r, fmt.Errorf("%w; its output is in %s", err, filepath.Join(home, outputFile))
	}
	return r, os.RemoveAll(home)
}
