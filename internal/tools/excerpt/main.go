// Command excerpt prints the start of what the model wrote in a row's first run, for `make demo`.
//
//	excerpt BUNDLE
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/row"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: excerpt BUNDLE")
		os.Exit(2)
	}
	text, err := excerpt(context.Background(), os.Args[1])
	if err != nil {
		fmt.Fprintln(os.Stderr, "excerpt:", err)
		os.Exit(1)
	}
	fmt.Printf("\nThe model's first reply begins:\n  %s\n", text)
}

func excerpt(ctx context.Context, bundle string) (string, error) {
	v, err := row.Verify(ctx, bundle, row.VerifyOptions{})
	if err != nil {
		return "", err
	}
	for _, e := range v.Journal {
		if q := e.Request; q != nil && q.Workload != row.WorkloadWarmUp {
			words := strings.Fields(v.Journal.Texts()[q.OutputSHA256])
			return plain.Text(plain.Clip(strings.Join(words, " "), 240)), nil
		}
	}
	return "", errors.New("the row has no reply")
}
