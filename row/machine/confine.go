package machine

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
)

// Environment gives the variables that keep an engine to the chosen cards, in a sandbox without the [Machine.HiddenNodes].
// Cards of several vendors are told apart by their nodes alone, since one vendor's runtime may obey another's variable.
func (m *Machine) Environment(chosen []Device) map[string]string {
	env := map[string]string{}
	for _, g := range m.gpus {
		own := g.Among(chosen)
		for _, name := range slices.Concat(g.Variables, g.Grants) {
			if granted, set := os.LookupEnv(name); set && (len(chosen) == 0 || g.unread) {
				env[name] = granted // a scheduler's grant holds even where the cards cannot be read
			}
		}
		if g.Select != nil && (len(own) == 0 || len(own) == len(chosen)) {
			maps.Copy(env, g.Select(own))
		}
	}
	return env
}

// UnconfinedEnvironment is [Machine.Environment] for an engine that can open every card.
func (m *Machine) UnconfinedEnvironment(chosen []Device) map[string]string {
	env, count := m.Environment(chosen), 0
	for _, g := range m.gpus {
		count += g.count
	}
	if len(chosen) == 0 || len(chosen) >= count || m.selects(m.options.Env) {
		return env
	}
	for _, g := range m.gpus {
		own := g.Among(chosen)
		if g.Select != nil {
			maps.Copy(env, g.Select(own))
		}
		if g.Steer != nil && g.count > 0 {
			maps.Copy(env, g.Steer(own, len(own) == len(chosen)))
		}
	}
	return env
}

// HiddenNodes lists the device nodes that serve other cards and no chosen one. It lists none for an engine whose
// variables, given as KEY=VALUE, choose cards by number, since hiding one would renumber the rest.
func (m *Machine) HiddenNodes(ctx context.Context, chosen []Device, env []string) (nodes []string) {
	variables := map[string]string{}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		variables[name] = value
	}
	if m.selects(variables) {
		return nil
	}
	for _, card := range m.Devices(ctx) {
		for _, node := range card.Nodes {
			if !slices.Contains(nodes, node) && !slices.ContainsFunc(chosen, func(d Device) bool { return slices.Contains(d.Nodes, node) }) {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

// Reserves reports whether a variable is read as a grant, and so must not reach an engine as it is.
func (m *Machine) Reserves(variable string) bool {
	return m.options.Reserves(variable) || slices.ContainsFunc(m.options.Vendors, func(v Vendor) bool { return slices.Contains(v.Grants, variable) })
}

func (m *Machine) selects(env map[string]string) bool {
	return slices.ContainsFunc(m.gpus, func(g gpus) bool {
		return g.count > 0 && slices.ContainsFunc(slices.Concat(g.Grants, g.Selectors), func(name string) bool { return env[name] != "" && env[name] != "-1" })
	})
}
