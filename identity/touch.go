package identity

import "strings"

// Touch says what the file system shows to have happened to a file between two
// readings. It is an open set; the empty one is nothing that could matter.
type Touch string

// The ways in which a file was touched.
const (
	// Written means that it was written to or replaced, or given another modification time.
	Written Touch = "written"
	// Unexplained means that only its ctime moved, with no new mode or link to
	// account for it: a write whose time was set back, or a new owner or attribute.
	Unexplained Touch = "unexplained"
)

// TouchedSince compares a pin's stat key with that of an earlier pin of the same path.
func (p Pin) TouchedSince(earlier Pin) Touch {
	const inode, mtime, ctime, parts = 1, 3, 4, 5
	was, now := strings.Split(earlier.StatKey, ":"), strings.Split(p.StatKey, ":")
	switch {
	// Some mounts number devices and inodes afresh, but nothing changes a file and not its ctime.
	case len(was) != parts || len(now) != parts || was[ctime] == now[ctime]:
		return ""
	case was[inode] != now[inode] || was[mtime] != now[mtime]:
		return Written
	case p.Access != "" && p.Access == earlier.Access:
		return Unexplained
	}
	return ""
}
