package publish_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/test/rowtest"
	"github.com/benchrow/benchrow/internal/test/testenv"
	"github.com/benchrow/benchrow/row"
	"github.com/benchrow/benchrow/row/publish"
)

// newKey makes a key, and a signers file that allows it.
func newKey(t *testing.T, principal string) (key, signers string) {
	t.Helper()
	key = filepath.Join(t.TempDir(), "key")
	must(t, exec.Command(testenv.Tool(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key).Run())
	public, err := os.ReadFile(key + ".pub")
	must(t, err)
	must(t, os.WriteFile(key+".signers", append([]byte(principal+" "), public...), 0o644))
	return key, key + ".signers"
}

func TestCheckSignature(t *testing.T) {
	t.Parallel()
	key, signers := newKey(t, "lab@example.org")
	_, strangers := newKey(t, "other@example.org")
	unsigned := bundle(t, small(t, "r"))
	signed := filepath.Join(site(t, publish.Options{SignKey: key}, unsigned).Dir, "r")
	republished := filepath.Join(site(t, publish.Options{}, signed).Dir, "r")
	moved := bundle(t, small(t, "other"))
	signature, err := os.ReadFile(filepath.Join(signed, row.SignatureFile))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(moved, row.SignatureFile), signature, 0o644))

	for _, c := range []struct {
		name, path, signers, signer string
		invalid, findings           int
	}{
		{"a folder", signed, signers, "lab@example.org", 0, 0},
		{"a zip", signed + ".zip", signers, "lab@example.org", 0, 0},
		{"no signers file", signed, "", "", 0, 2},
		{"a foreign key", signed, strangers, "", 1, 1},
		{"unsigned, with signers", unsigned, signers, "", 1, 1},
		{"unsigned", unsigned, "", "", 0, 0},
		{"a lone row, with signers", filepath.Join(signed, row.RowFile), signers, "", 1, 1},
		{"a lone row", filepath.Join(signed, row.RowFile), "", "", 0, 0},
		{"published again", republished, "", "", 0, 0},
		{"another bundle's signature", moved, signers, "", 1, 1},
		{"the same without signers", moved, "", "", 1, 1},
	} {
		signer, findings, err := publish.CheckSignature(t.Context(), c.path, c.signers)
		if err != nil || signer != c.signer || len(findings) != c.findings || rowtest.Count(findings, row.CodeSignatureInvalid) != c.invalid || row.HasError(findings) != (c.invalid > 0) {
			t.Errorf("%s: got %q, %v, %v", c.name, signer, findings, err)
		}
	}
	if _, findings, _ := publish.CheckSignature(t.Context(), signed, key+".pub"); !row.HasError(findings) || !strings.Contains(findings[0].Message, "must be a name") {
		t.Errorf("a bare public key as the signers file gave %+v", findings)
	}
	if _, _, err := publish.CheckSignature(t.Context(), signed, signers+"-not"); err == nil {
		t.Error("a missing signers file gave no error")
	}
}

func TestOneFlippedByteFails(t *testing.T) {
	t.Parallel()
	key, _ := newKey(t, "lab@example.org")
	dir := filepath.Join(site(t, publish.Options{SignKey: key}, bundle(t, small(t, "r"), "engine.log", "some log\n")).Dir, "r")
	passes := func(name string) bool {
		_, findings, err := publish.CheckSignature(t.Context(), dir, "")
		must(t, err)
		if row.HasError(findings) || name == row.SignatureFile {
			return !row.HasError(findings)
		}
		v, err := row.Verify(t.Context(), dir, row.VerifyOptions{})
		return err == nil && v.OK
	}
	files := contents(t, dir)
	if !passes("") || len(files) != 7 {
		t.Fatalf("the bundle of %d files fails before any change", len(files))
	}
	for name, text := range files {
		stride := len(text) / 2
		if name == row.SignatureFile {
			stride = 1
		}
		for at := len(text) - 1; at >= 0; at -= stride {
			data := []byte(text)
			data[at] ^= 1
			must(t, os.WriteFile(filepath.Join(dir, name), data, 0o644))
			if passes(name) {
				t.Errorf("byte %d of %s was flipped unseen", at, name)
			}
		}
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
}
