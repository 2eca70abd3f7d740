package modelfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/hubmodel"
	"github.com/benchrow/benchrow/internal/safetensors"
	"github.com/benchrow/benchrow/internal/textfile"
	"github.com/benchrow/benchrow/tokenize"
)

const maxIndexBytes = 64 << 20

// HubFolder finds the folder of a Hugging Face model, which is given as that folder, as a
// file in it, or as ORG/NAME[@REVISION] in the hub's cache. Nothing is ever downloaded.
func HubFolder(model string) (string, error) {
	s, err := hubmodel.Find(model)
	return s.Dir, err
}

// OpenHub reads a Hugging Face model, given as to [HubFolder], from its config.json and the
// headers of its safetensors files. A missing or cut-off shard is found before a launch.
func OpenHub(model string) (*Model, error) {
	if strings.EqualFold(filepath.Ext(model), ".gguf") && files.IsRegular(model) {
		return nil, fmt.Errorf("%s is a GGUF file, not a Hugging Face model folder; llama-row and ollama-row measure it", model)
	}
	s, err := hubmodel.Find(model)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(s.Dir)
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(each.Map(entries, os.DirEntry.Name), func(name string) bool { return name[0] == '.' })
	shards, err := findShards(s, names)
	if err != nil {
		return nil, err
	}
	in := func(name string) string { return filepath.Join(s.Dir, name) }
	c, err := readConfig(in("config.json"))
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, s.Cure())
	}
	m := &Model{Dir: s.Dir, Repository: s.Repository, Revision: s.Revision, Files: each.Map(shards, in)}
	m.Name = cmp.Or(s.Repository, filepath.Base(s.Dir))
	var tensors []safetensors.Tensor
	for _, path := range m.Files {
		more, err := safetensors.Open(path)
		if err != nil {
			return nil, err
		}
		tensors = append(tensors, more...)
	}
	m.describeHub(c, tensors)
	for _, name := range names {
		if loaded.MatchString(name) && !slices.Contains(shards, name) && files.IsRegular(in(name)) {
			m.beside = append(m.beside, in(name))
		}
	}
	m.tokenizer = func() (*tokenize.Tokenizer, error) { return tokenize.Open(in("tokenizer.json")) }
	return m, nil
}

var (
	// loaded names what a server may read: settings, vocabularies, templates, code, and a second copy of the weights.
	loaded   = regexp.MustCompile(`\.(json|jinja|py|model|tiktoken|safetensors)$|^(merges|vocab)\.txt$`)
	numbered = regexp.MustCompile(`-\d+-of-(\d+)\.safetensors$`)
)

// findShards picks one copy of the weights, as transformers does.
func findShards(s hubmodel.Snapshot, names []string) ([]string, error) {
	const whole, index = "model.safetensors", "model.safetensors.index.json"
	matching := func(pattern string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			match, _ := filepath.Match(pattern, name) // the patterns are well-formed
			return !match || strings.HasPrefix(name, "adapter_")
		})
	}
	missing := func(shards []string) int {
		return slices.IndexFunc(shards, func(name string) bool { return !files.IsRegular(filepath.Join(s.Dir, name)) })
	}
	shards := matching("model*.safetensors")
	if slices.Contains(names, whole) {
		shards = []string{whole}
	} else if slices.Contains(names, index) {
		listed, err := readIndex(filepath.Join(s.Dir, index))
		if err != nil {
			return nil, fmt.Errorf("%w; %s", err, s.Cure())
		}
		// A conversion to MLX may keep its source's index beside shards of its own.
		if missing(listed) < 0 || len(shards) == 0 || len(shards) != promised(shards) {
			shards = listed
		}
	} else if len(shards) == 0 {
		shards = matching("*.safetensors")
	}
	switch i := missing(shards); {
	case i >= 0:
		return nil, fmt.Errorf("%s lacks the shard %s; %s", s.Dir, textfile.Quote(shards[i]), s.Cure())
	case len(shards) < promised(shards) && !slices.Contains(names, index):
		return nil, fmt.Errorf("%s has %d of its %d shards; %s", s.Dir, len(shards), promised(shards), s.Cure())
	case len(shards) > 0:
		return shards, nil
	case len(matching("*.gguf")) > 0:
		return nil, fmt.Errorf("%s has no safetensors weights; llama-row and ollama-row measure a GGUF file such as %s", s.Dir, filepath.Join(s.Dir, matching("*.gguf")[0]))
	case slices.Contains(names, "adapter_config.json"):
		return nil, fmt.Errorf("%s is an adapter, not a whole model; name its base model, or merge the two", s.Dir)
	case len(matching("pytorch_model*.bin")) > 0:
		return nil, fmt.Errorf("%s has PyTorch's .bin weights, and only safetensors are read; load it with transformers and call save_pretrained", s.Dir)
	}
	return nil, fmt.Errorf("%s has no safetensors weights; if it is the model's folder, %s", s.Dir, s.Cure())
}

// promised is the number of shards that the first one's name gives, or 0.
func promised(shards []string) (n int) {
	if len(shards) > 0 {
		if m := numbered.FindStringSubmatch(shards[0]); m != nil {
			n, _ = strconv.Atoi(m[1])
		}
	}
	return n
}

func readIndex(path string) ([]string, error) {
	data, err := files.Read(path, maxIndexBytes)
	if err != nil {
		return nil, err
	}
	var index struct {
		Shards map[string]string `json:"weight_map"`
	}
	if err := json.Unmarshal(data, &index); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	shards := slices.Compact(slices.Sorted(maps.Values(index.Shards)))
	if i := slices.IndexFunc(shards, func(name string) bool { return !filepath.IsLocal(name) }); i >= 0 {
		return nil, fmt.Errorf("%s names %s, which is outside its folder", path, textfile.Quote(shards[i]))
	}
	return shards, nil
}

// What the names of tensors say of them.
var (
	tower       = regexp.MustCompile(`vision|visual|audio|image|speech|talker|token2wav|code2wav|encoder\.|projector|connector|resampler|(^|\.)mtp|nextn`)
	inBlock     = regexp.MustCompile(`(?:^|\.)(?:layers|blocks|h)\.(\d+)\.`)
	embedding   = regexp.MustCompile(`(^|\.)(embed_tokens|tok_embeddings|word_embeddings|embeddings|embed_in|embed|wte)\.`)
	outputLayer = regexp.MustCompile(`(^|\.)(lm_head|embed_out)\.|^(output|head)\.`)
	routed      = regexp.MustCompile(`\.(experts|switch_mlp|switch_glu|block_sparse_moe\.(input|output)_linear|moe\.(up|gate|down|gate_up)_proj)\b`)
)

// describeHub counts as loaded only what the text model surely needs, so its sizes are lower bounds.
func (m *Model) describeHub(c config, tensors []safetensors.Tensor) {
	blocks := c.blocks()
	var use usage
	byType := map[string]int64{}
	for _, t := range tensors {
		m.WeightsBytes += t.Bytes
		byType[t.Type] += t.Bytes
		size := t.Bytes
		if t.Type == "F32" { // servers load it in half precision
			size /= 2
		}
		switch block := inBlock.FindStringSubmatch(t.Name); {
		case tower.MatchString(t.Name):
		case block != nil:
			if n, _ := strconv.Atoi(block[1]); n < blocks { // those beyond predict further tokens
				use.add(size, routed.MatchString(t.Name), strings.Contains(t.Name, "embed"))
			}
		case embedding.MatchString(t.Name):
			use.embeddings += size
		case outputLayer.MatchString(t.Name):
			use.output += size
		}
	}
	m.GPUBytes = use.dense + use.routed + use.embeddings
	if !c.is("tie_word_embeddings", "true") {
		m.GPUBytes += use.output
	}
	experts := c.count("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts")
	m.BytesPerToken = use.perToken(c.architecture, c.count("num_experts_per_tok", "top_k_experts", "experts_per_token", "num_experts_per_token", "moe_top_k", "moe_k"), experts)
	m.Experts, m.Vision = experts > 1 || use.routed > 0, c.has("vision_config")
	m.Architecture, m.Quantization = c.architecture, c.quantization()
	if m.Quantization == "" && len(byType) > 0 {
		m.Quantization = slices.MaxFunc(slices.Sorted(maps.Keys(byType)), func(a, b string) int { return cmp.Compare(byType[a], byType[b]) })
	}
	m.TrainedContextTokens = c.count("max_position_embeddings", "n_positions", "max_seq_len", "seq_length")
	m.VocabularyTokens, m.Layers = c.count("vocab_size"), c.layers()
}
