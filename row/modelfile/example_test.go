package modelfile_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/benchrow/benchrow/internal/demo/tinymodel"
	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/row/modelfile"
)

func ExampleOpen() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "tiny.gguf")
	if err := tinymodel.WriteFile(path, tinymodel.Options{}); err != nil { // any GGUF file will do
		log.Fatal(err)
	}

	model, err := modelfile.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Name, "has", model.WeightsBytes, "bytes of weights")
	admission := residency.Admit(residency.Demand{WeightsBytes: model.GPUBytes, KV: model.KV(4096, 1, "", ""), FreeBytes: new(int64(1 << 30))})
	fmt.Println("it fits into 1 GiB:", admission.Admitted)
	// Output:
	// tiny.gguf has 1395968 bytes of weights
	// it fits into 1 GiB: true
}
