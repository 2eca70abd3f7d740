package workload

// TrafficPrompt returns prompt number n, from 0, of a series of sustained traffic. It is like
// a prompt of the [Ladder], and opens like no other, so that no cache can serve it.
func TrafficPrompt(series string, depth, n int, salt string) Prompt {
	p := generate("traffic "+series, depth, n, salt)
	p.Name = ""
	return p
}
