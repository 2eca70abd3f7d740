// Package worktest runs sessions, domains and checks as whole rows, against a stand-in whose cache, memory and tool calls a test decides.
package worktest
