package prose

import (
	"slices"
	"strings"
	"sync"
)

// Every word in this file is one token under the tokenizers of Qwen and of
// Llama 3, after a space and, if it opens a sentence, without one. That is what
// lets Story count tokens with no tokenizer. Any change here changes every
// prompt, and so needs a new workload.Generator.

const (
	people = `farmer teacher captain doctor painter driver keeper merchant student
		soldier judge nurse pilot writer singer clerk baker hunter builder mayor
		guide guard neighbor stranger poet engineer traveler priest cook sailor`
	things = `letter map lamp basket clock book coat rope key box chair table bell
		mirror wheel knife bottle ladder blanket picture ring coin drum flag cup
		plate hammer chain barrel candle brush needle journal ticket chart bag
		hat frame bench bowl cart boat net pipe sign stove shelf carpet`
	places = `harbor bridge garden market mill tower school station river forest
		village valley library kitchen farm lake road gate church field hill
		island castle factory theater square cabin canal museum shore`
	qualities = `old new small large heavy plain simple strange fine long short
		round dark bright clean dry wet cold warm broken empty hidden lost rare
		green blue red white black gray brown yellow golden silver wide thin`
	moods = `young patient careful tired proud honest curious quiet cheerful
		clever gentle anxious busy polite serious brave`
	settings = `northern southern eastern western distant nearby ancient crowded
		silent narrow little famous lonely peaceful upper lower`
	handled = `carried found repaired painted opened studied measured sold bought
		cleaned moved lifted covered borrowed returned examined dropped wrapped
		marked described noticed kept ordered polished checked packed`
	addressed = `met thanked followed helped visited warned called watched
		answered invited joined trusted greeted praised questioned paid`
	moved   = `walked hurried drove rode wandered ran traveled came`
	stayed  = `waited worked rested stood slept stayed listened sang sat paused`
	manners = `slowly quickly quietly carefully gladly finally suddenly gently
		patiently proudly calmly simply`
	times = `morning evening night winter summer spring autumn harvest storm
		festival afternoon flood`
	sides   = `near behind beside beyond outside below`
	numbers = `two three four five six seven eight nine ten twelve`
	spans   = `hours days weeks months years`
	reports = `said knew believed remembered explained heard wrote insisted`

	// A title opens with one of these.
	openers = `Old New Small Large Heavy Plain Simple Strange Fine Long Short
		Round Dark Bright Clean Dry Cold Warm Broken Empty Hidden Lost Rare Green
		Blue Red White Black Gray Brown Yellow Golden Silver Wide Thin Big Good
		Great Little Soft Hard Light Pink Purple Orange Fresh Pretty Secret`
)

// In a pattern, $name stands for any word of that class.
const (
	titleEnd = `, $quality $thing , $setting $place`

	sentencePatterns = `The $mood $person $stayed
		The $thing was $quality
		The $person $handled the $thing
		Then the $mood $person $stayed again
		Nobody $handled the $quality $thing that $time
		The $mood $person $manner $addressed the $person
		The $person $stayed $side the $setting $place
		Later the $person $moved back to the $place
		The $mood $person $handled the $quality $thing $side the $place
		During the $time , the $person $moved to the $setting $place and $addressed the $person
		After the $time , the $mood $person $manner $handled the $thing
		When the $person $addressed the $person , the $thing was still $side the $place
		Although the $thing looked $quality , the $person $handled it and $moved home
		Because the $place was so $setting , the $person $stayed there for $number $span
		The $person $report that the $person had $handled the $quality $thing before the $time
		For $number $span the $mood $person $stayed $side the $place , but nobody came
		Before the $time ended , the $person had $handled the $thing and $addressed the $mood $person
		Every $time the $person $moved from the $place to the $place with the $quality $thing
		It was the $mood $person who $handled the $thing , not the $person from the $place
		While the $person $stayed , the $person $manner $handled the $thing and the $thing
		If the $person had $addressed the $person , the $thing would have remained $side the $place
		There was one $quality $thing $side the $setting $place , and the $person $handled it
		Some people $report that the $person $moved to the $place only once in $number $span
		Soon the $person $addressed the $person , who $report that the $thing was too $quality
		At the $setting $place , the $person asked why the $person had $handled the $thing
		Neither the $person nor the $person $handled the $thing until the $time was over
		In those $span , the $place belonged to the $mood $person , whose $thing was always $quality
		Once the $thing had been $handled , everyone $moved toward the $setting $place
		Only the $person $report where the $quality $thing had been during the $time
		By the end of the $time , the $person had $stayed_long $side the $place for $number $span`

	requestPatterns = `Continue this story in great detail . Write at least two thousand words
		Write the next five chapters of this story , each of at least five hundred words
		Tell the whole history of these people and places , in two thousand words or more
		Describe at great length what happened next . Write at least twenty full paragraphs`

	// Those of stayed that are also past participles.
	stayedLong = `waited worked rested stood slept stayed`
)

// grammar is the word lists and patterns, split into words.
type grammar struct {
	classes   map[string][]string
	sentences [][]string
	requests  [][]string
}

// theGrammar is only read.
var theGrammar = sync.OnceValue(newGrammar)

func newGrammar() grammar {
	g := grammar{classes: map[string][]string{}, sentences: patterns(sentencePatterns), requests: patterns(requestPatterns)}
	for name, words := range map[string]string{
		"$person": people, "$thing": things, "$place": places, "$quality": qualities,
		"$mood": moods, "$setting": settings, "$handled": handled, "$addressed": addressed,
		"$moved": moved, "$stayed": stayed, "$stayed_long": stayedLong, "$manner": manners,
		"$time": times, "$side": sides, "$number": numbers, "$span": spans,
		"$report": reports, "$opener": openers,
	} {
		g.classes[name] = strings.Fields(words)
	}
	return g
}

func patterns(lines string) [][]string {
	var all [][]string
	for line := range strings.Lines(lines) {
		all = append(all, strings.Fields(line))
	}
	return all
}

// Words returns every word that a story can hold, sorted, spelt as it appears:
// one that opens a sentence has its capital. The rest of a story is spaces,
// commas, full stops and the blank lines between paragraphs.
func Words() []string {
	g := theGrammar()
	all := slices.Concat(slices.Concat(g.sentences...), slices.Concat(g.requests...))
	for _, class := range g.classes {
		all = append(all, class...)
	}
	all = slices.DeleteFunc(all, func(w string) bool { return w[0] == '$' || isMark(w) })
	slices.Sort(all)
	return slices.Compact(all)
}

func isMark(word string) bool { return word == "," || word == "." }
