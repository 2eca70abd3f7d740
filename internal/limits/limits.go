// Package limits holds a struct of thresholds against its defaults.
package limits

import (
	"reflect"
	"strings"
)

// A Limit is one threshold, under its path in JSON.
type Limit struct {
	Name           string
	Value, Default float64
}

// Looser lists the numbers of a struct, and of those within it, that let more pass than
// their defaults: a higher one or, in a field tagged `limit:"floor"`, a lower one.
func Looser(thresholds, defaults any) (looser []Limit) {
	for field, value := range reflect.ValueOf(thresholds).Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		standard := reflect.ValueOf(defaults).FieldByIndex(field.Index)
		if value.Kind() == reflect.Struct {
			for _, l := range Looser(value.Interface(), standard.Interface()) {
				looser = append(looser, Limit{name + "." + l.Name, l.Value, l.Default})
			}
			continue
		}
		number := reflect.TypeFor[float64]()
		l := Limit{name, value.Convert(number).Float(), standard.Convert(number).Float()}
		if floor := field.Tag.Get("limit") == "floor"; floor && !(l.Value >= l.Default) || !floor && !(l.Value <= l.Default) {
			looser = append(looser, l)
		}
	}
	return looser
}
