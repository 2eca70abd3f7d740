package workload_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/row/workload"
)

func TestGeneratedWorkKeepsItsBytes(t *testing.T) {
	prompt := func(item workload.CheckItem) workload.Prompt { return item.Prompt }
	var domains []workload.Prompt
	for _, d := range workload.Domains() {
		for n := range workload.DomainPrompts {
			domains = append(domains, d.Prompt(n, ""))
		}
	}
	for want, prompts := range map[string][]workload.Prompt{
		"568d0d2edb86": workload.Sessions(2, 6, 512, ""),
		"539cad7e7926": workload.FidelityPrompts(),
		"cb5a793c266f": domains,
		"93fd2aa44726": each.Map(workload.Recall([]int{32, 512}, ""), prompt),
		"845051bd6f86": each.Map(workload.ToolUse("", json.RawMessage(`{"temperature": 0}`)), prompt),
	} {
		texts := each.Map(prompts, workload.Prompt.Text)
		if got := identity.Sum([]byte(strings.Join(texts, "\x00"))).Short(); got != want || strings.Contains(strings.Join(texts, ""), "%!") {
			t.Errorf("the prompts from %.60q on have the digest %s, want %s; changed bytes need a new generator", texts[0], got, want)
		}
	}
}

func TestADomainAsksNothingTwice(t *testing.T) {
	for _, d := range workload.Domains() {
		seen := map[string]bool{}
		for n := range workload.DomainPrompts {
			number, request, _ := strings.Cut(d.Prompt(n, "").Text(), ".")
			if other := d.Prompt(n, "salt").Text(); seen[number] || seen[request] || !strings.HasSuffix(other, request) || strings.HasPrefix(other, number) {
				t.Errorf("%s %d: %s.%s", d, n, number, request)
			}
			seen[number], seen[request] = true, true
		}
	}
}
