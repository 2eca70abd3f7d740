package llamacpp

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/llamaserver"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/modelfile"
)

// arguments are the server's flags, as a user gave them.
type arguments struct{ llamaserver.Flags }

var (
	flagWord   = regexp.MustCompile(`^--?[A-Za-z][\w.-]*(?:$|=)`)
	joinedFlag = regexp.MustCompile(`(?s)^(--?[A-Za-z][\w.-]*)(=|\s+)(.*)$`)
)

// newArguments also takes "--flag=value" and "-ngl 99" as one argument, which the server itself does not.
func newArguments(given []string, env map[string]string) arguments {
	var words []string
	for len(given) > 0 {
		word := given[0]
		given = given[1:]
		m := joinedFlag.FindStringSubmatch(word)
		switch {
		case m == nil:
			words = append(words, word)
		case !strings.ContainsAny(m[3], `{"'`) && slices.ContainsFunc(strings.Fields(m[3]), flagWord.MatchString):
			given = append(strings.Fields(word), given...)
		default:
			words = append(words, m[1], m[3])
		}
	}
	return arguments{llamaserver.NewFlags(words, env)}
}

// number returns a flag's value, or otherwise if it was not given.
func (a arguments) number(flag string, otherwise int) (int, error) {
	value := a.Value(flag)
	if !a.Has(flag) {
		return otherwise, nil
	}
	n, err := strconv.ParseInt(value, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("the engine's %s needs a whole number, not %q; give it as --engine-arg '%[1]s N'", flag, value)
	}
	return int(n), nil
}

// objection says why a flag cannot be passed on, or "" if it can.
func objection(flag string) string {
	const download = "it would fetch a model that cannot be hashed; download the file, and name its path"
	switch flag {
	case "-m", "--model":
		return "the row hashes the model; name it with --model"
	case "--host", "--port", "--api-prefix", "--ssl-key-file", "--ssl-cert-file":
		return "the row sets the server's address; leave it out"
	case "--api-key-file":
		return "the row must know the key; use --api-key"
	case "--models-dir", "--models-preset":
		return "a row measures one model; name it with --model"
	case "--rpc":
		return "the engine has no network, and other machines cannot be checked; leave it out"
	case "--sleep-idle-seconds":
		return "it would unload the model in mid-row; leave it out"
	case "-mu", "--model-url", "-mmu", "--mmproj-url", "-dr", "--docker-repo", "--spec-draft-hf":
		return download
	case "--spec-default":
		return ""
	}
	preset := strings.HasSuffix(flag, "-default") || strings.HasPrefix(flag, "--fim-")
	if preset || strings.HasPrefix(flag, "-hf") || strings.HasPrefix(flag, "--hf-") {
		return download
	}
	return ""
}

// check refuses the flags that would break the pinning or the address.
func (a arguments) check() error {
	var problems []error
	for _, word := range a.Words {
		if why := objection(llamaserver.LongName(word)); why != "" && flagWord.MatchString(word) {
			problems = append(problems, fmt.Errorf("%s cannot be passed to the engine: %s", word, why))
		}
	}
	for _, flag := range slices.Sorted(maps.Keys(a.Env)) {
		why := objection(flag)
		if why == "" && fileForm(flag) != noFile {
			why = "its file would not be hashed; give the flag with --engine-arg"
		}
		if why != "" {
			problems = append(problems, fmt.Errorf("the variable for %s cannot be set for the engine: %s", flag, why))
		}
	}
	return errors.Join(problems...)
}

// A form is the way in which a flag's value names files.
type form int

const (
	noFile      form = iota
	oneFile          // PATH
	oneModel         // the first shard of a model
	manyFiles        // PATH,PATH
	scaledFiles      // PATH:SCALE,PATH:SCALE
)

func fileForm(flag string) form {
	switch flag {
	case "--model-draft":
		return oneModel
	case "--lora", "--control-vector":
		return manyFiles
	case "--lora-scaled", "--control-vector-scaled":
		return scaledFiles
	case "--chat-template-file", "--grammar-file", "-jf", "--json-schema-file", "-mm", "--mmproj", "-mv", "--model-vocoder",
		"-lcs", "--lookup-cache-static", "-lcd", "--lookup-cache-dynamic":
		return oneFile
	}
	return noFile
}

// files lists the files that the flags name. It makes their paths absolute,
// since the engine starts in another folder.
func (a arguments) files() ([]identity.File, error) {
	var files []identity.File
	for i := 1; i < len(a.Words); i++ {
		flag := a.Words[i-1]
		form := fileForm(llamaserver.LongName(flag))
		if form == noFile {
			continue
		}
		items := []string{a.Words[i]}
		if form == manyFiles || form == scaledFiles {
			items = strings.Split(a.Words[i], ",")
		}
		for j, item := range items {
			scale := ""
			if at := strings.LastIndexByte(item, ':'); form == scaledFiles && at >= 0 {
				item, scale = item[:at], item[at:]
			}
			path, named, err := namedFiles(item, form)
			if err != nil {
				return nil, fmt.Errorf("the engine's %s: %w", flag, err)
			}
			items[j], files = path+scale, append(files, named...)
		}
		a.Words[i] = strings.Join(items, ",")
	}
	return files, nil
}

func namedFiles(name string, form form) (path string, files []identity.File, err error) {
	if path, err = filepath.Abs(name); err != nil {
		return "", nil, err
	}
	if form == oneModel {
		m, err := modelfile.Open(path)
		if err != nil {
			return "", nil, err
		}
		return path, m.Pins(row.RoleInput), nil
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "", nil, fmt.Errorf("there is no file %s; give the path of a regular file", path)
	}
	return path, []identity.File{{Role: row.RoleInput, Path: path}}, nil
}

// overridden lists the flags that every request of the row's own making sets aside.
func (a arguments) overridden() []string {
	return slices.DeleteFunc([]string{
		"--temp", "--top-k", "--top-p", "--min-p", "--typical", "--top-nsigma", "--top-n-sigma", "--samplers", "--sampling-seq", "--dynatemp-range", "--mirostat",
		"--repeat-penalty", "--presence-penalty", "--frequency-penalty", "--dry-multiplier", "--xtc-probability", "--ignore-eos", "--n-predict", "--reasoning",
	}, func(flag string) bool { return !a.Has(flag) })
}
