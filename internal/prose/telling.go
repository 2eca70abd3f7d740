package prose

// TellingSlack is the most by which honest engines count a telling text otherwise than its vocabulary does.
const TellingSlack = 1

// Telling gives texts that no two vocabularies spell with as many tokens. They are
// single words, without digits or marks, so that the way text is split first does not matter.
func Telling() []string {
	return []string{" маяк светит ночью 灯台守 ferrous quixotic", " φάρος 등대 Leuchtturmwärter getElementById", " and the old man went down to the river in the morning"}
}
