package llamacpp_test

import (
	"context"
	"fmt"
	"log"

	"github.com/benchrow/benchrow/llamacpp"
	"github.com/benchrow/benchrow/row/runner"
)

func Example() {
	spec := runner.Spec{Model: "model.gguf", Depths: []int{4096}, EngineArgs: []string{"-fa", "on"}}
	result, err := runner.Run(context.Background(), llamacpp.New(llamacpp.Options{}), spec, runner.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Row.Verdict, result.Dir)
}

func ExampleReadLog() {
	read := llamacpp.ReadLog([]byte(`srv    load_model: loading model 'model.gguf'
load_tensors: offloaded 20/37 layers to GPU
load_tensors:        CUDA0 model buffer size =  2048.00 MiB
`))
	fmt.Println(*read.Model.OffloadedLayers, "of", *read.Model.Layers, read.Model.Buffers)
	// Output: 20 of 37 [{weights CUDA0 2147483648}]
}
