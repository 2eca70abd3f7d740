package armcmd_test

import (
	"context"
	"fmt"
	"os"

	"github.com/benchrow/benchrow/llamacpp"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/armcmd"
)

func ExampleArm() {
	var spec struct {
		runner.Spec
		Options llamacpp.Options `json:"llamacpp"`
	}
	arm := armcmd.Arm{
		Name: "my-row", Usage: "measure my engine", File: &spec, Spec: &spec.Spec,
		Flags:  []armcmd.Flag{armcmd.WorkFlags.Bool("chat-only", "use only the chat endpoint", &spec.Options.ChatOnly)},
		Engine: func(context.Context) (runner.Engine, error) { return llamacpp.New(spec.Options), nil },
	}
	// A program calls arm.Main() instead.
	fmt.Println(arm.Run(context.Background(), []string{"my-row", "--chatonly"}, nil, os.Stdout, os.Stdout))
	// Output:
	// my-row: there is no flag --chatonly; did you mean --chat-only? (see `my-row --help`)
	// 2
}
