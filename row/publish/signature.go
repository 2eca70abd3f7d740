package publish

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/plain"
	"github.com/benchrow/benchrow/internal/program"
	"github.com/benchrow/benchrow/row"
)

// namespace keeps a signature made for another purpose from passing as a bundle's.
const namespace = "benchrow"

const (
	maxSignatureBytes = 64 << 10
	maxSumsBytes      = 1 << 20
	maxSignersBytes   = 16 << 20
)

// CheckSignature checks the signature on the checksums of a bundle, a folder
// or a zip. It says nothing of the files themselves; that is for [row.Verify].
//
// signersFile is in ssh-keygen's format of allowed signers. With one, signer is
// the principal who signed, and a missing, foreign or bad signature is a
// finding with the code signature-invalid. Without one, signer is empty, and a
// signature that is present is only checked to be intact.
func CheckSignature(ctx context.Context, path, signersFile string) (signer string, findings []row.Finding, err error) {
	invalid := func(format string, args ...any) (string, []row.Finding, error) {
		return "", []row.Finding{row.NewFinding(row.CodeSignatureInvalid, row.Error, "", fmt.Sprintf(format, args...))}, nil
	}
	var signers []byte
	if signersFile != "" {
		if signers, err = files.Read(signersFile, maxSignersBytes); err != nil {
			return "", nil, fmt.Errorf("cannot read the signers file: %w", err)
		}
	}
	b, err := openIfBundle(path)
	if err != nil {
		return "", nil, err
	}
	if b != nil {
		defer b.Close()
	}
	if b == nil || !slices.Contains(b.Files(), row.SignatureFile) {
		if signersFile == "" {
			return "", nil, nil
		}
		return invalid("there is no %s, so nothing shows who published this", row.SignatureFile)
	}
	signature, sigErr := b.ReadFile(row.SignatureFile, maxSignatureBytes)
	sums, sumsErr := b.ReadFile(row.SumsFile, maxSumsBytes)
	if err := errors.Join(sigErr, sumsErr); err != nil {
		return invalid("the signature cannot be checked: %v", err)
	}
	key, err := signingKey(signature)
	if err != nil {
		return invalid("%s is damaged: %v", row.SignatureFile, err)
	}

	k, err := newKeygen(map[string][]byte{"signature": signature, "signers": signers})
	if errors.Is(err, errNoKeygen) && signersFile == "" {
		return "", []row.Finding{{Code: row.CodeEvidenceAbsent, Severity: row.Warning,
			Message: "the bundle is signed, but ssh-keygen is not here to check the signature", Cure: "Install OpenSSH 8.2 or later."}}, nil
	}
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(k.dir)
	_, refusal, err := k.run(ctx, sums, "check-novalidate", "-n", namespace, "-s", "signature")
	switch {
	case err != nil:
		return "", nil, err
	case refusal != "":
		return invalid("%s is not a signature of this %s: %s", row.SignatureFile, row.SumsFile, refusal)
	case signersFile == "":
		return "", []row.Finding{
			row.NewFinding(row.CodeSignatureIntact, row.Info, "", fmt.Sprintf("the signature by the key %s is intact", key)),
			{Code: row.CodeEvidenceAbsent, Severity: row.Info, Message: "nothing says whose key signed the bundle", Cure: row.CodeSignatureIntact.Cure()},
		}, nil
	}
	principals, refusal, err := k.run(ctx, nil, "find-principals", "-f", "signers", "-s", "signature")
	if err != nil {
		return "", nil, err
	}
	for line := range strings.Lines(principals) {
		signer = strings.TrimSpace(line)
		if _, refusal, err = k.run(ctx, sums, "verify", "-f", "signers", "-I", signer, "-n", namespace, "-s", "signature"); err != nil {
			return "", nil, err
		}
		if refusal == "" {
			return signer, nil, nil
		}
	}
	if strings.Contains(refusal, "invalid key") { // as for a bare .pub file
		refusal = "each of its lines must be a name, a space, and then a public key"
	}
	return invalid("the bundle was signed by the key %s, which %s does not allow: %s", key, signersFile, refusal)
}

// openIfBundle returns nil for a file that is no zip, such as a lone row.
func openIfBundle(path string) (*row.Bundle, error) {
	if bundled, err := files.IsFolderOrZip(path); !bundled {
		return nil, err
	}
	return row.OpenBundle(path)
}

// signingKey gives the fingerprint of the key in a signature. ssh-keygen passes
// over changes to the armour and the version, so only its own spelling is taken.
func signingKey(signature []byte) (string, error) {
	const begin, end, magic = "-----BEGIN SSH SIGNATURE-----\n", "-----END SSH SIGNATURE-----\n", "SSHSIG\x00\x00\x00\x01"
	if len(signature) > maxSignatureBytes {
		return "", fmt.Errorf("it is beyond the limit of %d KiB", maxSignatureBytes>>10)
	}
	body, opens := strings.CutPrefix(string(signature), begin)
	body, closes := strings.CutSuffix(body, "\n"+end)
	blob, err := base64.StdEncoding.Strict().DecodeString(body)
	if !opens || !closes || err != nil || strings.Contains(body, "\r") {
		return "", errors.New("it is not written as ssh-keygen writes a signature")
	}
	rest, ok := bytes.CutPrefix(blob, []byte(magic))
	if !ok || len(rest) < 4 || uint64(binary.BigEndian.Uint32(rest)) > uint64(len(rest)-4) {
		return "", errors.New("it is not an SSH signature of version 1")
	}
	digest := sha256.Sum256(rest[4:][:binary.BigEndian.Uint32(rest)])
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(digest[:]), nil
}

var errNoKeygen = errors.New("signatures need ssh-keygen; install OpenSSH 8.2 or later")

// keygen runs ssh-keygen -Y in a folder of its own.
type keygen struct{ path, dir string }

func newKeygen(files map[string][]byte) (*keygen, error) {
	path, err := program.Find("ssh-keygen")
	if err != nil {
		return nil, errNoKeygen
	}
	dir, err := os.MkdirTemp("", "benchrow-signature-")
	if err != nil {
		return nil, err
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return nil, errors.Join(err, os.RemoveAll(dir))
		}
	}
	return &keygen{path, dir}, nil
}

// run returns the program's output, or what it said when it refused. The error is for a failure to run it.
func (k *keygen) run(ctx context.Context, input []byte, args ...string) (output, refusal string, err error) {
	cmd := exec.CommandContext(ctx, k.path, append([]string{"-Y"}, args...)...)
	var stdout, stderr strings.Builder
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = k.dir, bytes.NewReader(input), &stdout, &stderr
	err = cmd.Run()
	if ctx.Err() != nil {
		return "", "", ctx.Err()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if said := strings.Join(strings.Fields(stderr.String()), " "); said != "" {
			return "", plain.Clip(said, 300), nil
		}
		return "", exit.Error(), nil
	}
	return stdout.String(), "", err
}

// sign signs the checksums of the bundle in dir.
func sign(ctx context.Context, dir, key string) error {
	key, err := filepath.Abs(key)
	if err != nil {
		return err
	}
	path, err := program.Find("ssh-keygen")
	if err != nil {
		return errNoKeygen
	}
	// Naming the file leaves ssh-keygen free to ask for a passphrase on the terminal.
	cmd := exec.CommandContext(ctx, path, "-Y", "sign", "-q", "-f", key, "-n", namespace, row.SumsFile)
	cmd.Dir, cmd.Stdin = dir, os.Stdin
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ssh-keygen could not sign with %s: %w: %s", key, err, plain.Clip(strings.TrimSpace(string(said)), 300))
	}
	return nil
}
