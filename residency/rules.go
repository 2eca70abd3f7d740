package residency

// Rules is a version of the rules by which recorded evidence is judged, for records that must keep their verdicts.
// The functions [Judge] and [Released] apply the latest.
type Rules int

// latest believes the sizes of processes in unified memory, and overlooks a trace of memory on another card.
const latest Rules = 2
