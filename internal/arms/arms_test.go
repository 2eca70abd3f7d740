package arms

import (
	"reflect"
	"testing"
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
