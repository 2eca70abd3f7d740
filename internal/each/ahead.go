package each

import (
	"iter"
	"runtime"
)

// mostAhead bounds the memory: the work on one item may hold a whole journal.
const mostAhead = 4

// Ahead yields f of each item in order, and works on the next few meanwhile. Only f runs
// in other goroutines, and every call of it has returned when the loop ends.
func Ahead[T, U any](items iter.Seq[T], f func(T) (U, error)) iter.Seq2[U, error] {
	type outcome struct {
		value U
		err   error
	}
	return func(yield func(U, error) bool) {
		var running []chan outcome
		next := func() (U, error) {
			o := <-running[0]
			running = running[1:]
			return o.value, o.err
		}
		defer func() {
			for _, done := range running {
				<-done
			}
		}()
		for item := range items {
			done := make(chan outcome, 1)
			running = append(running, done)
			go func() {
				value, err := f(item)
				done <- outcome{value, err}
			}()
			if len(running) >= min(runtime.GOMAXPROCS(0)+1, mostAhead) && !yield(next()) {
				return
			}
		}
		for len(running) > 0 {
			if !yield(next()) {
				return
			}
		}
	}
}
