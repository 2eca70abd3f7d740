package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/command"
	"github.com/benchrow/benchrow/schema"
	"github.com/benchrow/benchrow/tokenize"
)

func toolCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "tokenize", ArgsUsage: "--model PATH FILE",
		Usage: "count the tokens of a file, with the tokenizer that recounts rows",
		Description: `The text is taken byte for byte: special tokens are parsed, and escapes are not. FILE - is the standard input.
BOS is added if the vocabulary asks for it, as llama-tokenize does.

Examples:
  benchrow tokenize --model model.gguf prompt.txt
  echo Hello | benchrow tokenize --model tokenizer.json --no-bos --ids -`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "model", TakesFile: true, Usage: "the model at `PATH`: a GGUF file, a tokenizer.json, or a model's or tokenizer's folder"},
			&cli.BoolFlag{Name: "no-bos", Usage: "add no BOS, and no EOS"},
			&cli.BoolFlag{Name: "ids", Usage: "print the ids as a JSON array, in place of their number"},
			&cli.BoolFlag{Name: "json", Usage: "changes nothing: the number and the array are both JSON"},
		},
		Action: command.Taking(1, 1, runTokenize),
	}, {
		Name: "pin", ArgsUsage: "PATH...",
		Usage: "print the SHA-256 of files, for a row's --sums",
		Description: `The format is that of sha256sum, and folders are walked. If a file cannot be read, the rest are printed and it exits 2.

Example:
  benchrow pin models/ build/bin/llama-server > SHA256SUMS`,
		Flags:  []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print the digests as JSON"}},
		Action: command.Taking(1, -1, runPin),
	}, {
		Name: "schema", ArgsUsage: "NAME",
		Usage: "print a JSON Schema, or with no name list them",
		Description: `Example:
  benchrow schema row > row.schema.json`,
		Action: command.Taking(0, 1, runSchema),
	}}
}

func runTokenize(ctx context.Context, cmd *cli.Command, args []string) error {
	if cmd.String("model") == "" {
		return errors.New("no model is named; give --model with a GGUF file, a tokenizer.json or a model's folder")
	}
	t, err := tokenize.Open(cmd.String("model"))
	if err != nil {
		return err
	}
	text, err := readWhole(ctx, cmd, args[0])
	if err != nil {
		return err
	}
	ids := t.Encode(text, tokenize.Options{BOS: !cmd.Bool("no-bos")})
	if err := t.Err(); err != nil {
		return err
	}
	if !cmd.Bool("ids") {
		_, err := fmt.Fprintln(command.Stdout(cmd), len(ids))
		return err
	}
	w := bufio.NewWriterSize(command.Stdout(cmd), 64<<10) // it keeps its first error for Flush
	_ = w.WriteByte('[')
	for i, id := range ids {
		item := w.AvailableBuffer()
		if i > 0 {
			item = append(item, ", "...)
		}
		_, _ = w.Write(strconv.AppendInt(item, int64(id), 10))
	}
	_, _ = w.WriteString("]\n")
	return w.Flush()
}

// readWhole reads a file, or stdin for "-", byte for byte.
func readWhole(ctx context.Context, cmd *cli.Command, path string) (string, error) {
	const limit = 256 << 20
	r, err := command.Open(ctx, cmd, path)
	if err != nil {
		return "", err
	}
	defer r.Close()
	var text strings.Builder
	if info, err := os.Stat(path); err == nil {
		text.Grow(int(min(info.Size(), limit)))
	}
	if n, err := io.Copy(&text, io.LimitReader(r, limit+1)); err != nil {
		return "", err
	} else if n > limit {
		return "", fmt.Errorf("%s is beyond the limit of 256 MiB; split it", path)
	}
	return text.String(), nil
}

func runPin(ctx context.Context, cmd *cli.Command, args []string) error {
	paths, unreadable := identity.Walk(args...)
	files := make([]identity.File, len(paths))
	for i, path := range paths {
		files[i].Path = path
	}
	pins, err := identity.PinFiles(ctx, files, identity.Options{})
	if err != nil {
		return err
	}
	problems, sums := []error{unreadable}, []identity.Checksum{}
	for _, pin := range pins {
		if pin.OK() {
			sums = append(sums, identity.Checksum{Path: pin.Path, SHA256: pin.SHA256})
		} else {
			problems = append(problems, errors.New(pin.Problem()))
		}
	}
	if cmd.Bool("json") {
		err = command.PrintJSON(command.Stdout(cmd), sums)
	} else {
		err = identity.WriteSums(command.Stdout(cmd), sums)
	}
	return errors.Join(append(problems, err)...)
}

func runSchema(_ context.Context, cmd *cli.Command, args []string) error {
	text := []byte(strings.Join(schema.Names(), "\n") + "\n")
	var err error
	if len(args) == 1 {
		if text, err = schema.Get(args[0]); err != nil {
			return err
		}
	}
	_, err = command.Stdout(cmd).Write(text)
	return err
}
