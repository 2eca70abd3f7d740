package row

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
)

// pins checks that every file was as expected, and the same at the close.
func (d *deriver) pins() {
	pins := d.row.Identity.Pins
	atClose := map[string]identity.Pin{}
	for _, set := range d.pinSets {
		if set.When == AtClose && !set.Mapped {
			for _, p := range set.Files {
				atClose[p.Path] = p
			}
		}
	}
	ended := d.row.State == Ended
	held := len(pins) > 0
	for i, p := range pins {
		path := fmt.Sprintf("/identity/pins/%d", i)
		later, again := atClose[p.Path]
		switch {
		case !p.OK():
			d.void(CodePinMismatch, path, "%s", p.Problem())
		case again && later.Error != "":
			d.void(CodePinMismatch, path, "%s could not be read again at the close: %s", p.Path, later.Error)
		case again && later.SHA256 != p.SHA256:
			d.void(CodePinMismatch, path, "%s changed during the row, from %s to %s", p.Path, p.SHA256.Short(), later.SHA256.Short())
		case again && d.untouched(p, later, path):
			continue
		case again:
		case ended:
			d.void(CodeEvidenceMissing, path, "%s was not read again at the close", p.Path)
		}
		held = false
	}
	d.row.Identity.PinsHeld = held

	for _, role := range []string{RoleEngine, RoleModel} {
		switch {
		case !ended || slices.ContainsFunc(pins, func(p identity.Pin) bool { return p.Role == role }):
		case d.attached():
			d.note(CodeUnpinned, Warning, "/identity/pins", "the %s was not hashed: the server was already running, and its files were not found", role)
		default:
			d.void(CodeEvidenceMissing, "/identity/pins", "the %s was not hashed", role)
		}
	}
}

// untouched reports whether a file with the same digest at the close can be
// taken to have had it throughout. An engine maps its program and its weights,
// and so runs on whatever they hold; other files are read once.
func (d *deriver) untouched(first, later identity.Pin, path string) bool {
	if d.rules < 2 {
		return true
	}
	mapped := first.Role == RoleEngine || first.Role == RoleLibrary || strings.HasSuffix(first.Role, RoleModel)
	touch := cmp.Or(later.Touched, later.TouchedSince(first))
	const cure = "Leave the engine's and the model's files alone while a row runs: do not copy over, download again or touch them."
	switch {
	case touch == "":
		return true
	case touch != identity.Written:
		d.note(CodePinMismatch, Warning, path, "%s has its digest again at the close, but its change time moved during the row: it may have been changed and restored", first.Path)
	case !mapped:
		d.note(CodePinMismatch, Warning, path, "%s was written to during the row, though it has its digest again at the close", first.Path)
	default:
		d.void(CodePinMismatch, path, "%s was written to during the row; it has its digest again at the close, but the engine may have run on other bytes", first.Path)
		d.lastCure(cure)
		return false
	}
	d.lastCure(cure)
	return true
}

// source checks the tree and the build before the launch, and again at the close.
func (d *deriver) source() {
	const path = "/identity/source"
	pristine := d.requires(RequirePristine)
	if len(d.sources) == 0 {
		if pristine {
			d.void(CodeTreeDirty, path, "pristine is required, but the row names no source tree")
			d.lastCure("Name the engine's checkout with --source DIR, or do not require pristine.")
		}
		return
	}
	first := d.sources[0]
	before := len(d.row.Findings)
	d.checkSource(first, pristine, "")
	switch {
	case len(d.row.Findings) > before:
	case !first.Tree.Git:
		d.note(CodeTreeAbsent, Info, path, "%s is not a git checkout: the engine is known by its digests alone", first.Tree.Path)
		return
	case first.Build != nil && first.Build.Match() == identity.BuildNoTree:
		d.note(CodeTreeAbsent, Info, path+"/build", "%s has no build tree: it is known by its digest, and nothing ties it to the commit", first.Build.Executable)
	}
	if HasError(d.row.Findings[before:]) {
		return
	}
	if len(d.sources) == 1 && d.row.State == Ended {
		d.void(CodeEvidenceMissing, path, "the source tree was not read again at the close")
	}
	for _, later := range d.sources[1:] {
		later.Commit = first.Tree.Head
		d.checkSource(later, pristine, " at the close")
	}
}

func (d *deriver) checkSource(s Source, pristine bool, when string) {
	const path = "/identity/source"
	t := s.Tree
	switch {
	case !t.Git && (s.Commit != "" || pristine):
		d.void(CodeTreeDirty, path+"/tree", "%s is not a git checkout%s, so neither a commit nor pristine can be shown", t.Path, when)
	case t.Git && s.Commit != "" && !t.At(s.Commit):
		d.void(CodeTreeDirty, path+"/tree/head", "HEAD of %s is %s%s, not the expected commit %s", t.Path, t.Head, when, s.Commit)
	}
	if t.Git && !t.Clean() {
		d.void(CodeTreeDirty, path+"/tree/changed", "tracked files of %s are changed%s: %s", t.Path, when, some(t.Changed, t.ChangedCount))
	}
	if pristine && (len(t.Untracked) > 0 || t.UntrackedCount > 0) {
		d.void(CodeTreeDirty, path+"/tree/untracked", "pristine is required, and %s has untracked or ignored files%s: %s", t.Path, when, some(t.Untracked, t.UntrackedCount))
	}
	if s.Build != nil && s.Build.Match() == identity.BuildOtherTree {
		d.void(CodeBuildMismatch, path+"/build", "%s was built from %s, not from %s", s.Build.Executable, s.Build.CMakeHome, s.Build.Source)
	}
}

// some lists the first few of total names.
func some(names []string, total int) string {
	total = max(total, len(names))
	shown := names[:min(len(names), 5)]
	text := strings.Join(shown, ", ")
	if total > len(shown) {
		text += fmt.Sprintf(" and %d more", total-len(shown))
	}
	return text
}

func (d *deriver) reference() {
	ref := d.plan.Reference
	if ref == nil {
		return
	}
	equal := 0
	for i, p := range d.plan.Prompts {
		if i < len(ref.Prompts) && ref.Prompts[i] == p {
			equal++
		}
	}
	d.row.Prompts.Reference, d.row.Prompts.EqualToReference = ref.ID, &equal
	if equal != len(ref.Prompts) || equal != len(d.plan.Prompts) || equal == 0 {
		d.void(CodePromptMismatch, "/prompts", "%d/%d prompt digests equal those of %s, which has %d", equal, len(d.plan.Prompts), ref.ID, len(ref.Prompts))
	}
}

// settings checks what was read back from the engine, each time it was asked.
func (d *deriver) settings() {
	const path = "/engine/settings"
	wrong := map[string]bool{}
	for _, c := range d.claims {
		for _, s := range c.Settings {
			if s.Got != nil && *s.Got != s.Want && !wrong[s.Name] {
				wrong[s.Name] = true
				d.void(CodeEnvMismatch, path, "%s was set to %q, but the engine has %q", s.Name, s.Want, *s.Got)
			}
		}
	}
	var unread []string
	for _, s := range d.row.Engine.Settings {
		if s.Got == nil {
			unread = append(unread, s.Name)
		}
	}
	if len(unread) > 0 {
		d.note(CodeSettingUnread, Warning, path, "these settings could not be read back: %s", strings.Join(unread, ", "))
	}
}
