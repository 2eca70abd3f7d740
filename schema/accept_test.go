package schema

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

var events = []string{
	`{"t_ns":1,"time":"2026-01-02T03:04:05Z","end":{"state":"ended","last_phase":"done"},"later":[true,null,{"a":-1.5e3}]}`,
	`{"t_ns":1,"time":"2026-01-02T03:04:05.1Z","text":{"sha256":"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855","body":"é\n\u001b"}}`,
	`{"t_ns":20, "time":"2026-01-02T03:04:05Z","samples":[{"t_ns":0,"source":"a","w":1.25},{"t_ns":7,"source":"b","j":3}]}`,
	`{"t_ns":1,"time":"2026-01-02T03:04:05Z","request":{"workload":"ladder","repeat":0,"span":{"from_ns":1,"to_ns":2},"chunk_gaps_us":[1,20],"report":{}}}`,
}

func journalSchema(t testing.TB) *compiledSchema {
	compiled, err := new(Validator).compile("journal")
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

// agree reports whether the quick pass accepts doc, and fails if the full validator then does not.
func agree(t *testing.T, c *compiledSchema, doc []byte) bool {
	if !c.quick.accepts(doc) {
		return false
	}
	if problems, err := c.validate(doc); err != nil || len(problems) > 0 {
		t.Fatalf("the quick pass accepts %q, but the validator says %v %v", doc, problems, err)
	}
	return true
}

func TestQuickPassAcceptsOnlyWhatIsValid(t *testing.T) {
	c, random := journalSchema(t), rand.New(rand.NewPCG(1, 2))
	const alphabet = "{}[],:\"\\ 0123456789.eE-+tfnux\x00\xff"
	accepted := 0
	for _, event := range events {
		if !agree(t, c, []byte(event)) {
			t.Fatalf("a valid event took the slow way: %s", event)
		}
		for range 5000 {
			doc, at := []byte(event), random.IntN(len(event))
			doc = bytes.Join([][]byte{doc[:at], doc[min(at+random.IntN(3), len(doc)):]}, []byte{alphabet[random.IntN(len(alphabet))]}[:random.IntN(2)])
			if agree(t, c, doc) {
				accepted++
			}
		}
	}
	if accepted < 1000 || accepted > 15000 {
		t.Errorf("%d of 20000 changed events were accepted, which tests little", accepted)
	}
}

func FuzzQuickPass(f *testing.F) {
	for _, event := range events {
		f.Add([]byte(event))
	}
	c := journalSchema(f)
	f.Fuzz(func(t *testing.T, doc []byte) { agree(t, c, doc) })
}
