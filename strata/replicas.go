package strata

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/row/runner"
)

// This file has what the server makes of a config as it starts its engines: their number, their slots and their expert profiles.

// mostSlots is the most requests that one engine decodes together, unless they draft.
const mostSlots = 8

// A group is one replica in the long form of "replicas".
type group struct {
	GPUs []int             `json:"gpus"`
	Env  map[string]scalar `json:"env,omitempty"`
	Args []scalar          `json:"args,omitempty"`
}

func (g *group) UnmarshalJSON(data []byte) error {
	var entry struct {
		GPUs json.RawMessage
		Env  map[string]scalar
		Args []scalar
	}
	if json.Unmarshal(data, &entry) != nil {
		entry.GPUs = data
	}
	names, err := words(entry.GPUs)
	if err != nil || len(names) == 0 {
		return errors.New("no GPUs")
	}
	*g = group{Env: entry.Env, Args: entry.Args}
	for _, name := range names {
		n, err := strconv.Atoi(name)
		if g.GPUs = append(g.GPUs, n); err != nil {
			return err
		}
	}
	return nil
}

// readReplicas reports whether the key has one of its forms. A single replica is none.
func (c *config) readReplicas() bool {
	raw := c.keys["replicas"]
	if raw != nil && string(raw) != "false" && json.Unmarshal(raw, &c.replicas) != nil {
		if json.Unmarshal(raw, &c.groups) != nil {
			return false
		}
		c.replicas = len(c.groups)
	}
	if c.replicas < 2 {
		c.replicas, c.groups = 0, nil
	}
	return c.replicas <= maxCards
}

// ofReplicas gives the names that the server makes of a path for so many replicas.
func ofReplicas(path string, replicas int) []string {
	if replicas < 2 {
		return []string{path}
	}
	names := make([]string, min(replicas, maxCards))
	for i := range names {
		names[i] = fmt.Sprintf("%s.r%d%s", strings.TrimSuffix(path, filepath.Ext(path)), i, filepath.Ext(path))
	}
	return names
}

// slots gives the slots that an engine line asks for, or 0.
func (a arguments) slots() int { return cmp.Or(a.count("--batch"), a.count("--slots")) }

// useSlots gives each engine its share of the row's slots, and settles their number.
func (r *rowConfig) useSlots(c *config, spec *runner.Spec) error {
	engines := max(r.replicas, 1)
	each := (max(spec.Slots, 1) + engines - 1) / engines
	if c.slotsOpen {
		each = max(each, c.parallel)
	}
	if given := arguments(spec.EngineArgs).slots(); given > 0 {
		if !c.slotsOpen && given != each {
			return fmt.Errorf("--slots is %d, but --engine-arg gives the engine %d; keep one of them", spec.Slots, given)
		}
		each = given
	}
	if !slices.Contains(c.args, "--batch-mtp") && cmp.Or(r.env["STRATA_BATCH_MTP"], "0") == "0" {
		each = min(each, mostSlots)
	}
	spec.Slots = each * engines

	// The engine line wins over "parallel".
	if own := c.args.slots(); own == each {
		r.drop("parallel")
		return nil
	} else if own > 0 {
		c.args, r.unused = c.args.without("--batch").without("--slots"), append(r.unused, "--batch")
	}
	if each != max(c.parallel, 1) {
		r.drop("parallel")
	}
	if each > 1 {
		r.set("parallel", each)
	}
	return nil
}

// useLearnedProfile starts each engine from the profile that it has saved, as the server would, and lets it save none.
func (r *rowConfig) useLearnedProfile(c *config) {
	const flag, save = "--expert-profile", "--expert-profile-save"
	var path string
	_ = json.Unmarshal(r.keys["expert_profile_save"], &path) // Strata too ignores what is no path
	r.drop("expert_profile_save")
	delete(r.keys, "expert_profile_save_every")
	if slices.Contains(c.args, save) { // then the server leaves the line alone
		c.args, r.unused = c.args.without(save).without(save+"-every"), append(r.unused, save)
		return
	}
	stock := profileShape(c.file(flag))
	if strings.TrimSpace(path) == "" || stock == nil {
		return
	}
	for i, learned := range ofReplicas(absolute(c.cwd, path), r.replicas) {
		if !bytes.Equal(profileShape(learned), stock) {
			continue
		}
		r.unused = slices.DeleteFunc(r.unused, func(key string) bool { return key == "expert_profile_save" })
		if r.learned = append(r.learned, learned); r.replicas == 0 {
			c.args = c.args.with(flag, learned)
			return
		}
		if r.groups == nil {
			var gpus group
			if json.Unmarshal(r.keys["gpu"], &gpus) != nil || len(gpus.GPUs)%r.replicas != 0 {
				return // the server will say what is wrong
			}
			for cards := range slices.Chunk(gpus.GPUs, len(gpus.GPUs)/r.replicas) {
				r.groups = append(r.groups, group{GPUs: cards})
			}
		}
		r.groups[i].Args = append(slices.Clone(r.groups[i].Args), flag, scalar(learned))
	}
}

// profileShape gives the layers and experts in the header of a whole expert profile, or nil.
func profileShape(path string) []byte {
	f, size, err := files.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	header := make([]byte, 24) // its mark, then a version, layers, experts, slots and the number of pairs
	if _, err := io.ReadFull(f, header); err != nil || string(header[:4]) != "STRP" || size < 24+4*int64(binary.LittleEndian.Uint32(header[20:])) {
		return nil
	}
	return header[8:16]
}
