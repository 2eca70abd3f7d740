package jsontree

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func manyKeys(n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, `"k%d":0,`, i)
	}
	return b.String()
}

func TestDuplicates(t *testing.T) {
	got, err := Check([]byte(`{"a/~":[0,{"x":1,"\u0078":2,"X":3,"X":4}],"k":{"k":0},"\u212a":0}`), Limits{})
	want := []Duplicate{{"/a~1~0/1", "x", "x"}, {"/a~1~0/1", "X", "x"}, {"/a~1~0/1", "X", "X"}, {"", "\u212a", "k"}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
	if got[0].CaseOnly() || !got[1].CaseOnly() || got[0].Path() != "/a~1~0/1/x" {
		t.Errorf("%+v", got)
	}
}

func TestFoldAgreesWithEqualFold(t *testing.T) {
	for r := range unicode.MaxRune {
		if fold(r) != fold(unicode.SimpleFold(r)) || !strings.EqualFold(string(r), string(fold(r))) {
			t.Fatalf("%U folds to %U", r, fold(r))
		}
	}
}

func TestLimits(t *testing.T) {
	for name, tc := range map[string]struct {
		doc    string
		limits Limits
	}{
		"size":          {`[1,2]`, Limits{MaxBytes: 4}},
		"depth":         {`[[{}]]`, Limits{MaxDepth: 2}},
		"default depth": {strings.Repeat("[", 1<<20), Limits{}},
		"values":        {`[1,2]`, Limits{MaxValues: 2}},
		"duplicates":    {"{" + strings.Repeat(`"a":0,`, maxDuplicates+2), Limits{}},
		"long pointers": {`{"` + strings.Repeat("k", 1<<20) + `":{` + strings.Repeat(`"a":0,`, 20), Limits{}},
	} {
		if _, err := Parse([]byte(tc.doc), tc.limits); !errors.Is(err, ErrLimit) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := Check([]byte(`[[1]]`), Limits{MaxBytes: 5, MaxDepth: 2, MaxValues: 3}); err != nil {
		t.Errorf("at the limits: %v", err)
	}
	if _, err := Check([]byte("{\n \"a\": NaN}"), Limits{}); !errors.Is(err, ErrSyntax) || !strings.Contains(err.Error(), "line 2, column 7") {
		t.Error(err)
	}
}

func TestLookups(t *testing.T) {
	v, err := Parse([]byte(`{"a":1,"a":2.5,"s":"3"}`), Limits{})
	last, ok := v.Get("a").Float()
	_, quoted := v.Get("s").Float()
	_, absent := v.Get("no").Get("no").Float()
	if err != nil || !ok || last != 2.5 || quoted || absent || len(v.Items) != 3 {
		t.Error(err, last, ok, quoted, absent)
	}
}

// reference builds the tree and the duplicates from encoding/json's tokens.
func reference(d *json.Decoder, pointer string, duplicates *[]Duplicate) *Value {
	token, _ := d.Token()
	switch token := token.(type) {
	case nil:
		return &Value{Kind: Null, Text: "null"}
	case bool:
		return &Value{Kind: Bool, Text: fmt.Sprint(token)}
	case json.Number:
		return &Value{Kind: Number, Text: string(token)}
	case string:
		return &Value{Kind: String, Text: token}
	}
	v := &Value{Kind: Object}
	if token == json.Delim('[') {
		v.Kind = Array
	}
	for d.More() {
		if v.Kind == Array {
			v.Items = append(v.Items, reference(d, fmt.Sprint(pointer, "/", len(v.Items)), duplicates))
			continue
		}
		key := reference(d, "", nil).Text
		if v.Get(key) != nil {
			*duplicates = append(*duplicates, Duplicate{pointer, key, key})
		} else if i := slices.IndexFunc(v.Items, func(m *Value) bool { return strings.EqualFold(m.Key, key) }); i >= 0 {
			*duplicates = append(*duplicates, Duplicate{pointer, key, v.Items[i].Key})
		}
		member := reference(d, pointer+"/"+Escape(key), duplicates)
		member.Key, v.Items = key, append(v.Items, member)
	}
	_, _ = d.Token()
	return v
}

func FuzzAgainstEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		``, `01`, `-`, `1.`, `1e`, `[1,]`, `{"a":1,}`, `"\x"`, `"\u12"`, "\"\n\"", `tru`, `1 2`, `[1e999, 1e-999]`, `{"a":{"b":1},"a":{"c":[]}}`, "1\x00",
		` [ -0.5E+3 , true , false , null , { } , [ ] , "\ud83d\ude00\ud800\n" ] `,
		"{ \"\xff\" : 1 , \"\\ufffd\":2,\"s\":{\"\":0,\"\":1},\"ſ\":0}",
		"{" + manyKeys(35) + `"k1":0,"K2":0,"K2":0,"k33":0,"K34":0,"K34":0,"\u212a34":0}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		duplicates, err := Check(data, Limits{})
		if errors.Is(err, ErrLimit) {
			return
		}
		if (err == nil) != json.Valid(data) {
			t.Fatalf("encoding/json disagrees: %v", err)
		}
		if err != nil {
			return
		}
		var plain, again any
		plainErr, againErr := json.Unmarshal(data, &plain), Unmarshal(data, &again)
		decoded, err := Decode(data, Limits{})
		if (err == nil) != (plainErr == nil) || (againErr == nil) != (plainErr == nil) || err == nil && (!cmp.Equal(plain, decoded) || !cmp.Equal(plain, again)) {
			t.Fatalf("encoding/json gives %v, %v; Decode %v, %v; Unmarshal %v, %v", plain, plainErr, decoded, err, again, againErr)
		}
		d := json.NewDecoder(bytes.NewReader(data))
		d.UseNumber()
		var want []Duplicate
		tree, _ := Parse(data, Limits{})
		if diff := cmp.Diff(reference(d, "", &want), tree, cmpopts.IgnoreFields(Value{}, "Line", "Source")) + cmp.Diff(want, duplicates); diff != "" {
			t.Fatal(diff)
		}
	})
}

func BenchmarkCheck(b *testing.B) {
	const run = `{"prompt_tokens": 4038, "output_tokens": 256, "decode": {"status": "verified", "value": 240.2, "unit": "tok/s"}},`
	doc := []byte("[" + strings.Repeat(run, 220) + "0]")
	b.SetBytes(int64(len(doc)))
	for b.Loop() {
		if _, err := Check(doc, Limits{}); err != nil {
			b.Fatal(err)
		}
	}
}
