package publish_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/publish"
)

func ExampleSite() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	// The least that is a bundle: a row that was started, and got no further.
	w, err := row.Create(filepath.Join(dir, "night-1"))
	if err != nil {
		log.Fatal(err)
	}
	defer w.Close()
	if err := w.Append(row.Event{Time: time.Now().UTC(), Start: &row.Start{
		Schema: row.JournalSchema, ID: "night-1", Kind: "example", Thresholds: row.DefaultThresholds(),
		Host: identity.Host{Hostname: "rack-17b", OS: "linux", Arch: "amd64"},
	}}); err != nil {
		log.Fatal(err)
	}
	if _, err := w.Seal(ctx); err != nil {
		log.Fatal(err)
	}

	result, err := publish.Site(ctx, []string{filepath.Join(dir, "night-1")}, publish.Options{Out: filepath.Join(dir, "site")})
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range result.Replaced {
		fmt.Printf("the %s %s is now %s\n", r.Kind, r.Value, r.Alias)
	}
	fmt.Println(result.Rows[0].Folder, result.Rows[0].Row.Verdict)
	// Output:
	// the host name rack-17b is now host-0
	// night-1 void
}
