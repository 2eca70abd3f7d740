package arms

import (
	"os"
	"reflect"
	"testing"

	"github.com/benchrow/benchrow/llamacpp"
	"github.com/benchrow/benchrow/ollama"
	"github.com/benchrow/benchrow/row/runner"
	"github.com/benchrow/benchrow/row/runner/runnertest"
	"github.com/benchrow/benchrow/strata"
)

func TestEveryArmHasItsTable(t *testing.T) {
	listed, tables := map[string]reflect.Type{}, map[string]reflect.Type{}
	for _, arm := range All() {
		listed[arm.Kind] = reflect.TypeOf(arm.Options)
	}
	for field := range reflect.TypeFor[File]().Fields() {
		if !field.Anonymous {
			tables[field.Tag.Get("json")] = field.Type
		}
	}
	if !reflect.DeepEqual(listed, tables) {
		t.Errorf("the arms are %v, and the tables %v", listed, tables)
	}
}

func TestOneFileHasOneSize(t *testing.T) {
	self, err := os.Executable() // stands for the engines, which are not launched
	if err != nil {
		t.Fatal(err)
	}
	for engine, program := range map[runner.Engine]string{ollama.New(ollama.Options{}): self, llamacpp.New(llamacpp.Options{}): self, strata.New(strata.Options{}): ""} {
		plan, err := engine.Plan(t.Context(), runnertest.Setup(t, runner.Spec{Demo: true, Engine: program}))
		if err != nil {
			t.Fatal(err)
		}
		if plan.Model.WeightsBytes != 1_395_968 || plan.Model.TrainedContextTokens != 131072 {
			t.Errorf("%s describes the demo's model as %+v", plan.Kind, plan.Model)
		}
	}
}
