package row

// Line is something that an arm wants a reader to see, such as a line of the engine's
// own log. It stands in row.log and in the report, and no rule reads it.
type Line struct {
	// Name says what it is.
	Name string `json:"name"`
	// Text is the line itself.
	Text string `json:"text"`
}

func logArmLines(say func(string, ...any), lines []Line) {
	for _, l := range lines {
		say("%s: %s", l.Name, l.Text)
	}
}
