package machine_test

import (
	"context"
	"fmt"
	"log"

	"github.com/benchrow/benchrow/residency"
	"github.com/benchrow/benchrow/residency/residencytest"
	"github.com/benchrow/benchrow/row/machine"
)

func ExampleVendor() {
	acme := machine.Vendor{
		Name: "acme", Variables: []string{"ACME_CARD"},
		Open: func() machine.Driver {
			return machine.Driver{Cards: residencytest.New(residencytest.Card(0, 8<<30), residencytest.Card(1, 24<<30))}
		},
		Select: func(cards []machine.Device) map[string]string {
			if len(cards) == 0 {
				return nil
			}
			return map[string]string{"ACME_CARD": fmt.Sprint(cards[0].Ordinal)}
		},
	}
	// The same options go into runner.Options.Machine, and to Examine.
	m := machine.Open(machine.Options{Vendors: []machine.Vendor{acme}})
	defer m.Close()
	chosen, err := m.Choose(context.Background(), residency.Selection{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(chosen[0].Vendor, m.Environment(chosen))
	// Output: acme map[ACME_CARD:1]
}
