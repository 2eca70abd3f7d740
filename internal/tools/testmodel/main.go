// Command testmodel gets the trained model that the demo and the tests run,
// SmolLM2-135M-Instruct (Apache-2.0), and converts it to an F16 GGUF.
//
//	testmodel FOLDER FILE.gguf
//
// It downloads into FOLDER what is not there yet, from $HF_ENDPOINT or from
// Hugging Face. It is a tool of the Makefile: benchrow's commands never download.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/benchrow/benchrow/internal/files"
)

const modelName = "SmolLM2-135M-Instruct"

func smolLM2() snapshot {
	return snapshot{
		repository: "HuggingFaceTB/" + modelName,
		revision:   "12fd25f77366fa6b3b4b768ec3050bf629380bac",
		files: []pinned{
			{"config.json", 861, "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a"},
			{"generation_config.json", 132, "87b916edaaab66b3899b9d0dd0752727dff6666686da0504d89ae0a6e055a013"},
			{"special_tokens_map.json", 655, "2b7379f3ae813529281a5c602bc5a11c1d4e0a99107aaa597fe936c1e813ca52"},
			{"tokenizer_config.json", 3764, "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df"},
			{"tokenizer.json", 2104556, "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c"},
			{"model.safetensors", 269060552, "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"},
		},
	}
}

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: testmodel FOLDER FILE.gguf")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "testmodel:", err)
		os.Exit(1)
	}
}

func run(folder, out string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	h := hub{endpoint: cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), patience: time.Minute, progress: os.Stderr}
	if seconds, err := time.ParseDuration(os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT") + "s"); err == nil && seconds > 0 {
		h.patience = seconds
	}
	if err := h.fetch(ctx, smolLM2(), folder); err != nil {
		return err
	}
	model, err := convert(folder)
	if err != nil {
		return fmt.Errorf("convert %s: %w", folder, err)
	}
	return files.Write(out, model, 0o644)
}
