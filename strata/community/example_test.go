package community_test

import (
	"context"
	"fmt"

	"github.com/benchrow/benchrow/strata/community"
)

func ExampleWrite() {
	var bundles []string // such as rows/default and rows/tuned
	result, err := community.Write(context.Background(), bundles, community.Options{Notes: []string{"Storage: NVMe SSD"}})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("add", result.Dir, "to bench/results")
	// Output: a report needs at least one bundle
}
