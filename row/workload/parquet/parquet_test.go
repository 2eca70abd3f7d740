package parquet

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime/metrics"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/benchrow/benchrow/internal/test/testenv"
)

func fixtures(t testing.TB) map[string][]byte {
	paths, err := filepath.Glob("testdata/*.parquet")
	if err != nil || len(paths) != 6 {
		t.Fatal(paths, err)
	}
	files := map[string][]byte{}
	for _, path := range paths {
		files[path], err = os.ReadFile(path)
		testenv.Check(t, err)
	}
	return files
}

func write[T any](t testing.TB, rows []T, options ...parquet.WriterOption) []byte {
	var file bytes.Buffer
	testenv.Check(t, parquet.Write(&file, rows, options...))
	return file.Bytes()
}

func TestPyarrowsFilesGiveTheirRows(t *testing.T) {
	const first = `{"id":1,"question":"Où est <Paris>?","choices":{"text":["here","there"],"label":["A","B"]},` +
		`"turns":[{"from":"human","value":"Hi"},{"from":"gpt","value":null}],"grid":[[1,2],[3]],"ok":true,"share":0.25}`
	const rest = `,{"id":2,"question":null,"choices":null,"turns":null,"grid":[[4],null],"ok":null,"share":null}` +
		`,{"id":3,"question":"Last?","choices":{"text":["x"],"label":null},"turns":null,"grid":null,"ok":false,"share":4}`
	for path, data := range fixtures(t) {
		for most, want := range map[int]string{1: first, 9: first + rest} {
			if got, err := Rows(data, most); err != nil || string(got) != "["+want+"]" {
				t.Errorf("%d rows of %s: %s, %v", most, path, got, err)
			}
		}
		if _, err := Rows(data[:len(data)-20], 9); err == nil || !strings.Contains(err.Error(), "damaged Parquet") {
			t.Errorf("%s, cut short: %v", path, err)
		}
	}
}

func TestASmallFileCannotUnpackWithoutBound(t *testing.T) {
	type row struct {
		Texts []string `parquet:"texts,dict"`
	}
	repeated := row{make([]string, 2000)}
	for i, long := 0, strings.Repeat("x", 100_000); i < len(repeated.Texts); i++ {
		repeated.Texts[i] = long
	}
	if _, err := Rows(write(t, []row{repeated}), 9); !errors.Is(err, errTooLarge) {
		t.Errorf("200 MB from one entry of a dictionary: %v", err)
	}
	for _, codec := range codecs() {
		packed, err := codec.Encode(nil, make([]byte, 1<<20))
		testenv.Check(t, err)
		if page, err := codec.Decode(make([]byte, 100), packed); err == nil || len(page) > 100 {
			t.Errorf("%s unpacked %d bytes into the room for 100: %v", codec, len(page), err)
		}
	}
}

func TestWhatIsNoTextIsRefused(t *testing.T) {
	type picture struct{ Image []byte }
	type price struct {
		Answer int64 `parquet:"answer,decimal(2:10)"`
	}
	for _, data := range [][]byte{write(t, []picture{{[]byte("\x89PNG")}}), write(t, []price{{1250}})} {
		if rows, err := Rows(data, 9); err == nil || !strings.Contains(err.Error(), "decimals or binary data") {
			t.Errorf("%s, %v", rows, err)
		}
	}
}

func FuzzRows(f *testing.F) {
	for _, data := range fixtures(f) {
		f.Add(data)
	}
	type deltas struct {
		Text   string
		Number int64 `parquet:"n,delta"`
	}
	f.Add(write(f, []deltas{{"a", 1}, {"bc", 5}}))
	f.Fuzz(checkBounded)
}

func TestAChangedByteNeverTakesMuchMemory(t *testing.T) {
	data := fixtures(t)["testdata/none.parquet"]
	for at := range data {
		changed := bytes.Clone(data)
		changed[at] ^= [...]byte{0x80, 0x7f, 0x01}[at%3]
		checkBounded(t, changed)
	}
}

func checkBounded(t *testing.T, data []byte) {
	allocated := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	before := allocated()
	rows, err := Rows(data, 100)
	if took := allocated() - before; took > 1<<30 {
		t.Fatalf("%d bytes took %d MiB", len(data), took>>20)
	}
	if err == nil && !json.Valid(rows) {
		t.Fatalf("not JSON: %s", rows)
	}
}
