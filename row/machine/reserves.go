package machine

// Reserves reports whether a variable is one by which a vendor selects its cards.
func (m *Machine) Reserves(variable string) bool { return m.options.Reserves(variable) }
