package gguf

import "slices"

// A block is the unit in which one type of tensor is stored.
type block struct {
	name            string
	elements, bytes uint64
}

// blocks are indexed by the type's number.
var blocks = []block{
	0:  {"F32", 1, 4},
	1:  {"F16", 1, 2},
	2:  {"Q4_0", 32, 18},
	3:  {"Q4_1", 32, 20},
	6:  {"Q5_0", 32, 22},
	7:  {"Q5_1", 32, 24},
	8:  {"Q8_0", 32, 34},
	9:  {"Q8_1", 32, 36},
	10: {"Q2_K", 256, 84},
	11: {"Q3_K", 256, 110},
	12: {"Q4_K", 256, 144},
	13: {"Q5_K", 256, 176},
	14: {"Q6_K", 256, 210},
	15: {"Q8_K", 256, 292},
	16: {"IQ2_XXS", 256, 66},
	17: {"IQ2_XS", 256, 74},
	18: {"IQ3_XXS", 256, 98},
	19: {"IQ1_S", 256, 50},
	20: {"IQ4_NL", 32, 18},
	21: {"IQ3_S", 256, 110},
	22: {"IQ2_S", 256, 82},
	23: {"IQ4_XS", 256, 136},
	24: {"I8", 1, 1},
	25: {"I16", 1, 2},
	26: {"I32", 1, 4},
	27: {"I64", 1, 8},
	28: {"F64", 1, 8},
	29: {"IQ1_M", 256, 56},
	30: {"BF16", 1, 2},
	34: {"TQ1_0", 256, 54},
	35: {"TQ2_0", 256, 66},
	39: {"MXFP4", 32, 17},
	40: {"NVFP4", 64, 36},
	41: {"Q1_0", 128, 18},
}

// tensorBytes returns the size of a tensor. For a type not listed here it
// returns a lower bound, one bit an element, so a new type is never refused.
func tensorBytes(tensorType uint32, elements uint64) (size uint64, known bool) {
	if tensorType >= uint32(len(blocks)) || blocks[tensorType].elements == 0 {
		return elements / 8, false
	}
	return elements / blocks[tensorType].elements * blocks[tensorType].bytes, true
}

// TensorBytes gives the size of a tensor by the name of its type, such as Q4_K, unless that is unknown or the shape impossible.
func TensorBytes(typeName string, shape []uint64) (size int64, known bool) {
	const tooLarge = 1 << 38
	elements := uint64(1)
	for _, n := range shape {
		if n == 0 || n > tooLarge/elements {
			return 0, false
		}
		elements *= n
	}
	bytes, known := tensorBytes(uint32(slices.IndexFunc(blocks, func(b block) bool { return b.name == typeName })), elements)
	return int64(bytes), known
}
