// Package worktest runs sessions, domains, checks and fidelity as whole rows, against a stand-in whose cache, memory, tool calls and probabilities a test decides.
package worktest
