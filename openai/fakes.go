package openai

import (
	"fmt"
	"strings"

	"github.com/benchrow/benchrow/internal/files"
)

// refuseFakes looks through a server's arguments, variables, settings or log for what makes its speed that of no real model.
func refuseFakes(text string) error {
	for _, fake := range []struct{ pattern, what, setting string }{
		{`(?i)load[-_]f\w*\W{1,8}dummy`, "runs on dummy weights", "--load-format dummy"},
		{`(?i)rejection[-_]sample[-_]method\W{1,8}synthetic`, "fakes the acceptance of its drafts", "the synthetic rejection_sample_method"},
		{`SGLANG_SIMULATE_ACC_LEN=["' +\d.]*[1-9]`, "fakes the acceptance of its drafts", "SGLANG_SIMULATE_ACC_LEN"},
	} {
		if find(fake.pattern, text) != "" {
			return fmt.Errorf("the server %s, so its speed is no real model's; start it without %s", fake.what, fake.setting)
		}
	}
	return nil
}

// startedWith gives a command's words and variables as one text, with that of the config files that it names.
func startedWith(words []string, env map[string]string) string {
	lines := []string{strings.Join(words, " ")}
	for name, value := range env {
		lines = append(lines, name+"="+value)
	}
	for _, word := range words {
		if _, path := namedPath(word); find(`\.(?:ya?ml|json)$`, path) != "" {
			text, _ := files.Read(path, maxPageBytes) // the server will say what it cannot read
			lines = append(lines, string(text))
		}
	}
	return strings.Join(lines, "\n")
}
