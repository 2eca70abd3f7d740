package residency

import (
	"math"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

// add and mul work on sizes, and stop at the largest one: the operands come
// from model headers and strangers' journals, and must not wrap into a fit.
func add(a, b int64) int64 {
	if b > 0 && a > math.MaxInt64-b {
		return math.MaxInt64
	}
	return a + b
}

func mul(a, b int64) int64 {
	if a > 0 && b > math.MaxInt64/a {
		return math.MaxInt64
	}
	return a * b
}
