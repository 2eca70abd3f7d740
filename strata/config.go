package strata

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/secret"
	"github.com/benchrow/benchrow/internal/textfile"
)

const (
	maxConfigBytes = 1 << 20
	noLargePages   = "STRATA_NO_LARGEPAGES"
	visibleDevices = "CUDA_VISIBLE_DEVICES"
)

// config is Strata's own config. Its paths are absolute, but for those among the arguments.
type config struct {
	path          string // empty if there is no file
	encodingGuess string // a warning
	windowsPath   string // one that shows the config to be from Windows, where this is not

	exe, cwd, tokenizer, log string
	args                     arguments
	env                      map[string]string
	libDirs                  []string
	modelName, backend       string
	apiKey                   string // the first of apiKeys
	apiKeys                  []string
	effort                   scalar
	gpus                     []string
	parallel                 int                        // each engine's slots, by the key or the engine line
	slotsOpen                bool                       // the spec leaves them to the config
	replicas                 int                        // 0, or 2 and more
	groups                   []group                    // if the config names each replica's cards
	keys                     map[string]json.RawMessage // all of them, as written
}

// readConfig reads a config whose server runs in dir; by default that is the file's folder, as after setup.
func readConfig(path, dir string) (*config, error) {
	text, guess, err := textfile.Read(path, maxConfigBytes)
	if err != nil {
		return nil, fmt.Errorf("the config: %w", err)
	}
	path = absolute("", path)
	c, err := parseConfig([]byte(text), cmp.Or(dir, filepath.Dir(path)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w; --config takes the strata-MODEL.json that Strata's setup wrote", path, err)
	}
	c.path, c.encodingGuess = path, guess
	return c, nil
}

func parseConfig(data []byte, dir string) (*config, error) {
	if _, err := jsontree.Check(data, jsontree.Limits{MaxBytes: maxConfigBytes, MaxDepth: 16, MaxValues: 10_000}); err != nil {
		return nil, err
	}
	c := &config{env: map[string]string{}}
	if json.Unmarshal(data, &c.keys) != nil || c.keys == nil {
		return nil, errors.New("it is not a JSON object")
	}
	var problems []string
	read := func(key, kind string, into any) {
		if raw := c.keys[key]; raw != nil && json.Unmarshal(raw, into) != nil {
			problems = append(problems, fmt.Sprintf("%q is not %s", key, kind))
		}
	}
	for key, into := range map[string]*string{
		"exe": &c.exe, "cwd": &c.cwd, "tokenizer": &c.tokenizer, "log": &c.log,
		"model_name": &c.modelName, "backend": &c.backend,
	} {
		read(key, "a string", into)
	}
	var args []scalar
	var env map[string]scalar
	read("args", "a list of strings", &args)
	read("env", "an object of strings", &env)
	read("lib_dirs", "a list of strings", &c.libDirs)
	var err error
	if c.gpus, err = words(c.keys["gpu"]); err != nil {
		problems = append(problems, `"gpu" is not an index or a list of them`)
	}
	if c.apiKeys, err = words(c.keys["api_key"]); err != nil {
		problems = append(problems, `"api_key" is not a string or a list of them`)
	} else if len(c.apiKeys) > 0 {
		c.apiKey = c.apiKeys[0]
	}
	if !c.readReplicas() {
		problems = append(problems, fmt.Sprintf(`"replicas" is not a number up to %d, or a list of {"gpus": [...]}`, maxCards))
	}
	_ = json.Unmarshal(c.keys["reasoning_effort"], &c.effort) // anything else names no level
	_ = json.Unmarshal(c.keys["parallel"], &c.parallel)       // Strata too ignores what is not a whole number
	if len(problems) > 0 {
		slices.Sort(problems)
		return nil, errors.New(strings.Join(problems, ", and "))
	}

	for _, arg := range args {
		c.args = append(c.args, string(arg))
	}
	for name, value := range env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return nil, fmt.Errorf("%q is not a variable that can be set", name)
		}
		c.env[name] = string(value)
	}
	c.parallel = cmp.Or(c.args.slots(), c.parallel)
	for i, g := range c.groups {
		if i == 0 {
			c.gpus = nil
		}
		c.gpus = append(c.gpus, each.Map(g.GPUs, strconv.Itoa)...)
	}
	_, variables := c.vendor()
	for _, name := range slices.Backward(variables) {
		if visible, set := c.env[name]; set {
			c.gpus = commaList(visible) // it wins over gpu
		}
	}
	c.windowsPath = cmp.Or(windowsPath(c.cwd), windowsPath(c.exe))
	c.cwd = cmp.Or(absolute(dir, c.cwd), dir)
	c.exe, c.tokenizer, c.log = absolute(c.cwd, c.exe), absolute(dir, c.tokenizer), absolute(dir, c.log)
	for i, lib := range c.libDirs {
		c.libDirs[i] = absolute(dir, lib)
	}
	return c, nil
}

// words reads one value, a list, or a string with commas.
func words(raw json.RawMessage) (list []string, err error) {
	var values []scalar
	if raw != nil && json.Unmarshal(raw, &values) != nil {
		values = make([]scalar, 1)
		err = json.Unmarshal(raw, &values[0])
	}
	for _, value := range values {
		list = append(list, commaList(string(value))...)
	}
	return list, err
}

func commaList(text string) []string {
	return slices.DeleteFunc(each.Map(strings.Split(text, ","), strings.TrimSpace), func(word string) bool { return word == "" })
}

// windowsPath gives the path if it has a drive or a server's name, and this system has neither.
func windowsPath(path string) string {
	drive := len(path) > 2 && path[1] == ':' && (path[2] == '\\' || path[2] == '/')
	if runtime.GOOS == "windows" || (!drive && !strings.HasPrefix(path, `\\`)) {
		return ""
	}
	return path
}

// scalar is a string, or a number that somebody wrote without quotes.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(s)) == nil {
		return nil
	}
	return json.Unmarshal(data, (*json.Number)(s))
}

// absolute resolves a path against dir, or the working folder. An empty path stays empty.
func absolute(dir, path string) string {
	if path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// secrets lists the credentials that the config holds.
func (c *config) secrets() []string {
	list := slices.Clone(c.apiKeys)
	for name, value := range c.env {
		if secret.IsSetting(name, value) {
			list = append(list, value)
		}
	}
	// The arguments and the other variables may hold one too, as in a proxy's address.
	return append(list, secret.Set{}.WithSettings(slices.Concat(c.args, pairs(c.env))...).Sought()...)
}

// sharedSettings is the file from which the server takes request defaults without being told to.
func (c *config) sharedSettings() string {
	path := strings.TrimSuffix(c.path, filepath.Ext(c.path)) + ".shared-settings.json"
	if c.path == "" || !files.IsRegular(path) {
		return ""
	}
	return path
}

func pairs(env map[string]string) []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !secret.IsSetting(name, env[name]) {
			list = append(list, name+"="+env[name])
		}
	}
	return list
}
