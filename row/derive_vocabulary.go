package row

import "slices"

// vocabulary says what the recount rests on, or that there is none.
func (d *deriver) vocabulary() {
	if d.recount != nil {
		// What follows takes the place of the preflight's warning.
		d.row.Findings = slices.DeleteFunc(d.row.Findings, func(f Finding) bool { return f.Code == CodeVocabularyUnread })
	}
	switch {
	case d.recount != nil && d.recount.Vocabulary != nil:
		d.row.Vocabulary = d.recount.Vocabulary
		if d.recount.Vocabulary.Unpinned {
			d.note(CodeVocabularyUnpinned, Warning, "/vocabulary", "the tokenizer's counts agree with the engine's, but nothing else shows that it is the model's own")
			if d.rules >= 2 && !d.attached() {
				d.lastCure("None is needed if the tokenizer that was given is the model's own.")
			}
		}
		if d.spellsOnly() {
			d.note(CodeCountByIDs, Warning, "/vocabulary",
				"the rule of the vocabulary (%s) is not known, so the evidence is weaker than a recount: a reply's count rests on the engine's token ids, which spell it, and a prompt's on the fewest tokens that can spell it",
				d.row.Vocabulary.Family)
		}
	case d.row.State != Ended || d.imports():
	case d.recount != nil:
		d.note(CodeCountUnverified, Error, "/vocabulary", "the tokens could not be recounted, so every figure is withheld: %s", d.recount.Error)
	default:
		d.note(CodeCountUnverified, Error, "/vocabulary", "the tokens have not been recounted, so every figure is withheld")
	}
}

// spellsOnly reports whether token ids stand in for a recount.
func (d *deriver) spellsOnly() bool { return d.row.Vocabulary != nil && d.row.Vocabulary.SpellsOnly }

// unspelt doubts a count for which ids should have stood in.
func unspelt(format string, args ...any) doubt {
	return doubtf(withheld(CodeCountUnverified), "the vocabulary's rule is not known, and "+format, args...).curedBy(CodeCountByIDs.Cure())
}

func (d *deriver) noted(code Code) bool {
	return slices.ContainsFunc(d.row.Findings, func(f Finding) bool { return f.Code == code })
}

// noteMisspelt says once that the vocabulary spells worse than the model.
func (d *deriver) noteMisspelt(w *weighed) {
	if !d.noted(CodeVocabularySuspect) {
		d.note(CodeVocabularySuspect, Info, "/vocabulary",
			"the vocabulary (%s) may be wrong: it needs %d tokens for a reply that the model wrote in %d (%s). The count stands, but prompts may be split otherwise than the model was trained on",
			d.row.Vocabulary.Family, w.count.Output.Tokens, *w.Report.OutputTokens, w.subject())
	}
}

// noteSplit says once that the engine splits prompts by another rule.
func (d *deriver) noteSplit(w *weighed) {
	if !d.noted(CodeSplitDiffers) {
		d.note(CodeSplitDiffers, Info, "/engine",
			"the engine splits text otherwise than the tokenizer (%s): its count of a prompt (%s) fits the rule %q, which makes %d tokens where the tokenizer makes %d. The count stands",
			d.row.Vocabulary.Family, w.subject(), w.count.Split, w.count.SplitTokens, w.count.PromptTokens)
	}
}
