package workload

import "github.com/benchrow/benchrow/internal/prose"

// FidelityGenerator is the version of the [FidelityPrompts]. It changes whenever the bytes of any of them do.
const FidelityGenerator = "fidelity/v1"

// FidelityTokens is the most tokens of a reply along which a model is led.
const FidelityTokens = 64

// FidelityPrompts returns the fixed prompts of a fidelity reference: prose, code, five more languages, and last one of 1,000 tokens.
// Any opening part of the list has a mix of them.
func FidelityPrompts() []Prompt {
	var prompts []Prompt
	for i, p := range [][2]string{
		{"explain", "Explain why the days are longer in summer than in winter."},
		{"python", "Write a Python function that returns the second largest number in a list."},
		{"chinese", "请用中文介绍一下喝茶的好处。"},
		{"story", "Begin a story about a ferryman who finds a locked box in his boat."},
		{"german", "Erkläre auf Deutsch, wie man eine einfache Gemüsesuppe kocht."},
		{"sql", "Write an SQL query that lists each customer with the total of their orders, and explain it."},
		{"advice", "My bicycle chain keeps slipping. What should I check, and in what order?"},
		{"french", "Décris en français une promenade au marché un samedi matin."},
		{"javascript", "Write a JavaScript function that waits for a number of milliseconds, and show how to use it."},
		{"arithmetic", "A train covers 180 km in 2 hours and 15 minutes. Work out its mean speed, step by step."},
		{"spanish", "Explica en español por qué es importante dormir bien."},
		{"letter", "Write a polite letter to a neighbour whose tree drops its leaves into your gutter."},
		{"c", "Write a C function that reverses a string in place, with comments."},
		{"compare", "Compare living in a village with living in a large city."},
		{"russian", "Расскажи по-русски, какая погода бывает осенью."},
		{"long", prose.Passage(FidelityGenerator, 0, 1000) + "\n\nThese notes come from an old archive. Describe in your own words what kind of place they tell of."},
	} {
		prompts = append(prompts, Prompt{Name: p[0], Repeat: i, Messages: fromUser(p[1])})
	}
	return prompts
}
