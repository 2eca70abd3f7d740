package row

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
)

// A key is lopsided if one answer is right for more than half of the items, lopsidedExcess
// more than chance gives, and so often that an even key would do so once in lopsidedOdds.
const (
	lopsidedExcess = 0.2
	lopsidedOdds   = 100
)

// remarkOnKey says what about a task's file, and not the model, may have made its accuracy.
func (d *deriver) remarkOnKey(plan TaskPlan, path string) {
	if d.rules < 2 {
		return
	}
	if len(plan.Ignored) > 0 {
		d.note(CodeColumnsIgnored, Info, path, "task %s: these columns were neither asked nor scored: %s", plan.Name, strings.Join(each.Map(plan.Ignored, strconv.Quote), ", "))
	}
	counts, n, chance := map[string]int{}, 0, 0.0
	for _, item := range plan.Items {
		if item.Answer != "" && item.Options > 0 {
			counts[item.Answer]++
			n, chance = n+1, chance+1/float64(item.Options)
		}
	}
	for _, letter := range slices.Sorted(maps.Keys(counts)) {
		share, chance := float64(counts[letter])/float64(n), chance/float64(n)
		if share > 0.5 && share >= chance+lopsidedExcess && tailBound(counts[letter], n, chance)/chance < 1.0/lopsidedOdds {
			d.note(CodeKeyLopsided, Warning, path+"/accuracy", "task %s: the right answer is %s in %d of %d items, so a model that always says %[2]s scores %.2[5]f", plan.Name, letter, counts[letter], n, share)
		}
	}
}

// tailBound bounds the probability of k or more successes in n trials of probability p, for k above np (Chernoff).
func tailBound(k, n int, p float64) float64 {
	share := float64(k) / float64(n)
	divergence := share * math.Log(share/p)
	if k < n {
		divergence += (1 - share) * math.Log((1-share)/(1-p))
	}
	return math.Exp(-float64(n) * divergence)
}
