package textfile

import "strings"

// Nearest returns the known name that takes the fewest edits to reach from a
// misspelt one, and whether it is near enough to be a likely slip. Case, and
// the choice of "_", "-" or a space, cost nothing.
func Nearest(name string, known []string) (nearest string, likely bool) {
	const longest = 64
	fold := strings.NewReplacer("_", "", "-", "", " ", "")
	typed := strings.ToLower(fold.Replace(name[:min(len(name), longest)]))
	least := 0
	for i, candidate := range known {
		if d := edits(typed, strings.ToLower(fold.Replace(candidate))); i == 0 || d < least {
			nearest, least = candidate, d
		}
	}
	return nearest, len(known) > 0 && least <= min(2, len(typed)/3)
}

// edits counts insertions, deletions, replacements and swaps of neighbours.
func edits(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			if i == 0 || j == 0 {
				d[i][j] = i + j
				continue
			}
			replace := d[i-1][j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			d[i][j] = min(replace, d[i-1][j]+1, d[i][j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				d[i][j] = min(d[i][j], d[i-2][j-2]+1)
			}
		}
	}
	return d[len(a)][len(b)]
}
