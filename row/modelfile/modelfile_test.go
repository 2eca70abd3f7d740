package modelfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/internal/gguf"
	"github.com/benchrow/benchrow/internal/gguf/ggufwrite"
)

func TestWeigh(t *testing.T) {
	tensors := []gguf.Tensor{
		{Name: "token_embd.weight", Bytes: 1}, {Name: "per_layer_token_embd.weight", Bytes: 10}, {Name: "output_norm.weight", Bytes: 100},
		{Name: "blk.0.attn_q.weight", Bytes: 1000}, {Name: "blk.1.nextn.eh_proj.weight", Bytes: 10000}, {Name: "v.blk.0.attn_q.weight", Bytes: 100000},
	}
	var tied, untied Model
	tied.weigh(tensors, 2, 1)
	untied.weigh(append(tensors, gguf.Tensor{Name: "output.weight", Bytes: 2}), 2, 0)
	got := []int64{tied.WeightsBytes, tied.HostBytes, tied.GPUBytes, untied.GPUBytes}
	if diff := cmp.Diff([]int64{111111, 11, 1101, 11102}, got); diff != "" {
		t.Error(diff)
	}
}

func write(t *testing.T, path string, data []byte) string {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestShards(t *testing.T) {
	dir := t.TempDir()
	shard := func(name, tensor string) string {
		var f ggufwrite.File
		f.SetUint("split.count", 2)
		f.AddF32(tensor, make([]float32, 100), 100)
		return write(t, filepath.Join(dir, name), f.Bytes())
	}
	first, renamed := shard("m-00001-of-00002.gguf", "token_embd.weight"), shard("renamed.gguf", "token_embd.weight")
	for path, want := range map[string]string{"": "no model is named", first: "missing 1 of its 2", renamed: "one of 2 shards", filepath.Join(dir, "gone.gguf"): "there is no file"} {
		if _, err := Open(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", path, err, want)
		}
	}
	second := shard("m-00002-of-00002.gguf", "output.weight")
	named, err := Open(first)
	if err != nil {
		t.Fatal(err)
	}
	listed, err := OpenShards([]string{renamed, second})
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range []*Model{named, listed} {
		if m.WeightsBytes != 800 || m.GPUBytes != 400 || m.HostBytes != 400 || len(m.Pins("model")) != 2 {
			t.Errorf("the account is %+v", m)
		}
	}
}

func TestATensorOfANewTypeHasItsSize(t *testing.T) {
	const newType, f32 = uint32(99), uint32(0)
	header := ggufwrite.Header(nil,
		ggufwrite.Bytes("blk.0.ffn_up.weight", uint32(1), uint64(1024), newType, uint64(0)),
		ggufwrite.Bytes("output.weight", uint32(1), uint64(8), f32, uint64(576)))
	m, err := Open(write(t, filepath.Join(t.TempDir(), "new.gguf"), append(header, make([]byte, 1024)...)))
	if err != nil || m.WeightsBytes != 576+32 {
		t.Errorf("the account is %+v, and the error %v", m, err)
	}
}

func TestListedTensorsGiveSizesOnlyIfAllAreKnown(t *testing.T) {
	block := Tensor{"blk.0.attn_q.weight", "Q4_K", []uint64{256, 2}}
	for _, c := range []struct {
		output Tensor
		want   int64
	}{
		{Tensor{"output.weight", "Q8_0", []uint64{64}}, 2*144 + 2*34},
		{Tensor{"output.weight", "Q9", []uint64{64}}, 0},
		{Tensor{"output.weight", "", []uint64{64}}, 0},
		{Tensor{"output.weight", "F32", []uint64{1 << 33, 1 << 33}}, 0},
	} {
		if m := FromMetadata(nil, block, c.output); m.WeightsBytes != c.want || m.GPUBytes != c.want || m.BytesPerToken != c.want {
			t.Errorf("%v gives %+v", c.output, m)
		}
	}
}
