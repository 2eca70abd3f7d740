package ollama

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/benchrow/benchrow/identity"
)

// testStore builds a store as Ollama lays it out.
type testStore struct {
	store
	t testing.TB
}

func newStore(t testing.TB) testStore { return testStore{store(t.TempDir()), t} }

func (s testStore) write(path, text string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		s.t.Fatal(err)
	}
}

func (s testStore) add(text string) identity.Digest {
	digest := identity.Sum([]byte(text))
	s.write(s.blob(digest), text)
	return digest
}

// manifest adds the blobs of a model, and returns its manifest.
func (s testStore) manifest(config string, weights ...string) string {
	for i, text := range weights {
		weights[i] = fmt.Sprintf(`{"mediaType":"application/vnd.ollama.image.model","digest":"sha256:%s"}`, s.add(text))
	}
	return fmt.Sprintf(`{"runner":"ggml","config":{"digest":"sha256:%s"},"layers":[%s]}`, s.add(config), strings.Join(weights, ","))
}

// name gives a manifest a name, as older versions do.
func (s testStore) name(model, manifest string) {
	s.write(filepath.Join(string(s.store), "manifests", defaultName()[0], "library", model), manifest)
}

// link gives a blob a name, as newer versions do.
func (s testStore) link(name string, to identity.Digest) {
	path := filepath.Join(string(s.store), "manifests-v2", name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.Symlink("../../../../blobs/sha256-"+to.String(), path)); err != nil {
		s.t.Fatal(err)
	}
}

func listOf(items ...string) string { return `{"manifests":[` + strings.Join(items, ",") + `]}` }

func reference(runner string, to identity.Digest) string {
	return fmt.Sprintf(`{"runner":%q,"digest":"sha256:%s"}`, runner, to)
}

func TestFindModel(t *testing.T) {
	s, absent := newStore(t), identity.Sum([]byte("never pulled"))
	older, newer := s.manifest("{}", "older"), s.manifest("{}", "newer")
	s.name("m/old", older)
	s.link("ollama.com/library/m/new", s.add(newer))
	s.link("localhost%3A5000/me/m/new", s.add(newer))
	s.name("m/both", older)
	s.link("ollama.com/library/m/both", s.add(newer))
	s.name("m/pruned", older)
	s.link("ollama.com/library/m/pruned", absent)
	for tag, list := range map[string]string{
		"listed": listOf(reference("mlx", absent), reference("ggml", s.add(older)), reference("llamacpp", s.add(newer))),
		"partly": listOf(reference("llamacpp", absent), reference("ggml", s.add(older))),
		"inline": listOf(older),
		"mlx":    listOf(reference("mlx", s.add(older))),
	} {
		s.link("ollama.com/library/m/"+tag, s.add(list))
	}
	s.name("big/cloud", s.manifest(`{"remote_host":"https://example.invalid"}`))
	s.name("m/broken", "{")

	for tag, want := range map[string]struct{ manifest, roles string }{
		"m:old":                    {older, "manifest config model"},
		"M:new":                    {newer, "manifest config model"},
		"ollama.com/library/m:old": {older, "manifest config model"},
		"localhost:5000/me/m:new":  {newer, "manifest config model"},
		"m:both":                   {newer, "manifest config model"},
		"m:pruned":                 {older, "manifest config model"},
		"m:listed":                 {newer, "manifest-list manifest config model"},
		"m:partly":                 {older, "manifest-list manifest config model"},
		"m:inline":                 {older, "manifest-list config model"},
	} {
		m, err := findModel([]store{store(t.TempDir()), s.store}, tag)
		if err != nil {
			t.Errorf("%s: %v", tag, err)
			continue
		}
		var roles []string
		for _, f := range m.files {
			roles = append(roles, f.Role)
			if data, err := os.ReadFile(f.Path); err != nil || identity.Sum(data) != f.Want {
				t.Errorf("%s: the %s would not match its pin: %v", tag, f.Role, err)
			}
		}
		if string(m.manifest) != want.manifest || strings.Join(roles, " ") != want.roles {
			t.Errorf("%s has the files %v and the manifest %s", tag, roles, m.manifest)
		}
	}
	for tag, want := range map[string]string{"BIG:cloud": "another machine", "m:mlx": "no GGUF variant", "m:broken": "cannot be read", "m:nwe": "did you mean m:new"} {
		if _, err := findModel([]store{s.store}, tag); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want %q", tag, err, want)
		}
	}
}

func TestAMirrorHoldsTheChosenModel(t *testing.T) {
	s, into := newStore(t), store(filepath.Join(t.TempDir(), "store"))
	chosen := s.manifest("{}", "shard", "shard")
	s.link("ollama.com/library/m/1", s.add(listOf(reference("ggml", s.add(chosen)))))
	m, err := findModel([]store{s.store}, "m:1")
	if err == nil {
		err = m.mirror(into)
	}
	if err != nil {
		t.Fatal(err)
	}
	mirrored, err := findModel([]store{into}, "m:1")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(chosen, string(mirrored.manifest)); diff != "" {
		t.Error(diff)
	}
	if target, err := os.Readlink(mirrored.weights[0]); err != nil || target != m.weights[0] {
		t.Errorf("the weights lead to %q, %v", target, err)
	}
}

func FuzzManifest(f *testing.F) {
	s := newStore(f)
	plain := s.manifest("{}", "weights")
	f.Add(plain)
	f.Add(listOf(reference("llamacpp", s.add(plain)), plain))
	f.Fuzz(func(t *testing.T, text string) {
		testStore{s.store, t}.name("m/1", text)
		m, err := findModel([]store{s.store}, "m:1")
		if err != nil {
			return
		}
		for _, file := range m.files[1:] {
			if filepath.Dir(file.Path) != filepath.Join(string(s.store), "blobs") {
				t.Errorf("%s is not among the blobs", file.Path)
			}
		}
	})
}
