// Package bench measures benchrow's own cost, each piece beside its peer in
// one run, and prints the table of docs/performance.md. Run it with
// `make bench` on a quiet Linux machine. A missed target is printed as missed,
// and fails nothing.
package bench
