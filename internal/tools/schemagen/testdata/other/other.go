// Package other has a type with the same name as one in package sample.
package other

// Window is a span of time.
type Window struct {
	Seconds float64 `json:"seconds"`
}
