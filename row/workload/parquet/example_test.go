package parquet_test

import (
	"fmt"
	"log"

	"github.com/benchrow/benchrow/row/workload"
	"github.com/benchrow/benchrow/row/workload/parquet"
)

func ExampleRows() {
	fields, err := workload.ParseFields("prompt=question,ignore=*")
	if err != nil {
		log.Fatal(err)
	}
	file, err := workload.Reader{Fields: fields, Limit: 1, Parquet: parquet.Rows}.Prompts("testdata/snappy.parquet")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(file.Prompts[0].Text())
	// Output: Où est <Paris>?
}
