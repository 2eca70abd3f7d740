package modelfile

import (
	"cmp"
	"regexp"
)

// diffusing matches the architectures that make many tokens in one pass.
var diffusing = regexp.MustCompile(`(?i)diffusion|llada|dream|rnd1|sdar`)

// usage sorts a model's bytes by how often they are read.
type usage struct {
	dense      int64 // for every token
	routed     int64 // for the tokens that are sent to that expert
	embeddings int64 // a row for each token, unless they are the output layer too
	output     int64
}

// add counts a tensor of a block. A table that is looked up costs next to nothing.
func (u *usage) add(bytes int64, routed, lookedUp bool) {
	switch {
	case lookedUp:
	case routed:
		u.routed += bytes
	default:
		u.dense += bytes
	}
}

// perToken is what one token reads if it uses so many of the experts. It is 0
// where the header and the tensors disagree on whether there are any.
func (u usage) perToken(architecture string, used, experts int) int64 {
	always := u.dense + cmp.Or(u.output, u.embeddings)
	switch {
	case u.dense == 0 || diffusing.MatchString(architecture):
	case u.routed == 0 && experts <= 1:
		return always
	case u.routed > 0 && used > 0 && used <= experts:
		return always + u.routed/int64(experts)*int64(used)
	}
	return 0
}
