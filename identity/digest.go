package identity

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// Digest is a SHA-256 digest, written as 64 lower-case hexadecimal digits.
type Digest [sha256.Size]byte

// Sum returns the digest of data.
func Sum(data []byte) Digest { return sha256.Sum256(data) }

// ParseDigest reads 64 hexadecimal digits of either case, with or without a
// "sha256:" prefix. It refuses all zeros, which would pass for "no digest" and
// so turn off the check that the caller asked for.
func ParseDigest(s string) (Digest, error) {
	d, err := decodeDigest(s)
	if err == nil && d.IsZero() {
		err = errors.New("a sha256 digest of all zeros is a placeholder: put the output of sha256sum in its place")
	}
	return d, err
}

func decodeDigest(s string) (Digest, error) {
	const prefix = "sha256:"
	digits := s
	if len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix) {
		digits = s[len(prefix):]
	}
	var d Digest
	if len(digits) != hex.EncodedLen(len(d)) {
		return Digest{}, fmt.Errorf("%.80q is not a sha256 digest: want 64 hexadecimal digits, got %d characters", s, len(digits))
	}
	if _, err := hex.Decode(d[:], []byte(digits)); err != nil {
		return Digest{}, fmt.Errorf("%q is not a sha256 digest: want only the digits 0-9 and a-f", s)
	}
	return d, nil
}

// String returns the 64 lower-case digits.
func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// Short returns the first 12 digits, for display.
func (d Digest) Short() string { return hex.EncodeToString(d[:6]) }

// IsZero reports whether d is the zero value, which stands for "no digest".
func (d Digest) IsZero() bool { return d == Digest{} }

// MarshalText implements [encoding.TextMarshaler].
func (d Digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

// UnmarshalText accepts what [ParseDigest] accepts, and also all zeros, so that
// every value survives a round trip.
func (d *Digest) UnmarshalText(text []byte) error {
	parsed, err := decodeDigest(string(text))
	if err != nil {
		return err
	}
	*d = parsed
	return nil
}
