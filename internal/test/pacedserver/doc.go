// Package pacedserver is a simulated OpenAI-style server whose true rate and TTFT are known. It makes
// its tokens on a fixed schedule, and can play a path that holds them back.
package pacedserver
