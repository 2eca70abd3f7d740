package row

import (
	"fmt"
	"iter"

	"github.com/benchrow/benchrow/identity"
)

// KeyDigest gives the plan's KeySHA256, from the digests of its items' prompts, in order.
func (p TaskPlan) KeyDigest(prompts []identity.Digest) identity.Digest {
	var text []byte
	for i, item := range p.Items[:min(len(p.Items), len(prompts))] {
		id := string([]rune(item.ID)) // as JSON stores it, if it is not UTF-8
		text = fmt.Appendf(text, "%d:%s %s %d %s\n", len(id), id, prompts[i], item.Options, item.Answer)
		if item.Kind != "" || item.Aliases != "" {
			text = fmt.Appendf(text, "%s %d:%s\n", item.Kind, len(item.Aliases), item.Aliases)
		}
	}
	return identity.Sum(text)
}

// keys yields, by its index, the key's digest of each task that was asked whole.
func (o *observed) keys() iter.Seq2[int, identity.Digest] {
	prompts := map[int][]identity.Digest{}
	for _, q := range o.requests {
		if q.Workload.Traits().Scored && q.Repeat == len(prompts[q.Task]) {
			prompts[q.Task] = append(prompts[q.Task], q.PromptSHA256)
		}
	}
	return func(yield func(int, identity.Digest) bool) {
		for i, plan := range o.plan.Tasks {
			if len(prompts[i]) >= len(plan.Items) && !yield(i, plan.KeyDigest(prompts[i])) {
				return
			}
		}
	}
}

// RenewKeys makes each KeySHA256 of a verified journal again, after its items' ids were redacted.
// Package publish does so for its copies.
func (j Journal) RenewKeys() {
	o, err := gather(j)
	if err != nil {
		return // it gives no figures
	}
	for i, key := range o.keys() {
		if plan := &o.plan.Tasks[i]; plan.KeySHA256 != (identity.Digest{}) {
			plan.KeySHA256 = key
		}
	}
}

// keyDigests checks the answer keys as far as that needs no texts.
func (v *verifier) keyDigests(o *observed, textsLeftOut bool) {
	for i, key := range o.keys() {
		switch plan, path := o.plan.Tasks[i], fmt.Sprint("/tasks/", i); {
		case plan.KeySHA256 == key:
		case plan.KeySHA256 != identity.Digest{}:
			v.note(CodeDerivationMismatch, Error, path, "task %s: its ids, prompts and answers do not have the plan's key_sha256, so the answer key or the items were changed", plan.Name)
		case textsLeftOut && o.start.Rules >= 2:
			v.keyInDoubt = true
			v.note(CodeEvidenceAbsent, Warning, path, "task %s: its answer key is not confirmed: it has neither texts nor a key_sha256", plan.Name)
		}
	}
}
