package identity

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// Checksum is one line of a SHA256SUMS file.
type Checksum struct {
	// Path is the name as written. It may be absolute or contain "..".
	Path string `json:"path"`
	// SHA256 is the digest that the line gives.
	SHA256 Digest `json:"sha256"`
}

const (
	maxSumsBytes = 32 << 20
	maxSumsLine  = 32 << 10
)

var (
	escapeName   = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)
	unescapeName = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r")
)

// ReadSums reads the output of sha256sum, in text, binary or --tag form. It
// allows a byte order mark, CRLF, blank lines and # comments; any other line is
// an error, so that no expectation is dropped unseen. The limits are 32 MiB in
// all and 32 KiB a line.
func ReadSums(r io.Reader) ([]Checksum, error) {
	limited := &io.LimitedReader{R: r, N: maxSumsBytes + 1}
	lines := bufio.NewScanner(limited)
	lines.Buffer(nil, maxSumsLine)
	var sums []Checksum
	n := 1
	for ; lines.Scan() && limited.N > 0; n++ {
		line := lines.Text()
		if n == 1 {
			line = strings.TrimPrefix(line, "\ufeff")
		}
		if line = strings.TrimLeft(line, " \t"); line == "" || line[0] == '#' {
			continue
		}
		sum, err := parseSum(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", n, err)
		}
		sums = append(sums, sum)
	}
	switch err := lines.Err(); {
	case limited.N == 0:
		return nil, fmt.Errorf("the list of checksums is over the limit of %d MiB", maxSumsBytes>>20)
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is over the limit of %d KiB: this is not the output of sha256sum", n, maxSumsLine>>10)
	case err != nil:
		return nil, err
	}
	return sums, nil
}

func parseSum(line string) (Checksum, error) {
	line, escaped := strings.CutPrefix(line, `\`)
	digits, name, _ := strings.Cut(line, " ")
	if end := strings.LastIndex(name, ") = "); digits == "SHA256" && end > 0 && name[0] == '(' {
		digits, name = strings.TrimRight(name[end+len(") = "):], " \t"), name[1:end]
	} else if name != "" && (name[0] == ' ' || name[0] == '*') {
		name = name[1:]
	}
	digest, err := ParseDigest(digits)
	if err != nil {
		return Checksum{}, err
	}
	if name == "" || strings.ContainsRune(name, 0) {
		return Checksum{}, errors.New("want a digest, two spaces and a file name")
	}
	if escaped {
		raw := name
		if name = unescapeName.Replace(raw); escapeName.Replace(name) != raw {
			return Checksum{}, fmt.Errorf(`the name %.80q has an escape other than \\, \n and \r`, raw)
		}
	}
	return Checksum{Path: name, SHA256: digest}, nil
}

// WriteSums writes sums in their order, as sha256sum would.
func WriteSums(w io.Writer, sums []Checksum) error {
	out := bufio.NewWriter(w)
	for _, s := range sums {
		name := escapeName.Replace(s.Path)
		if name != s.Path {
			fmt.Fprint(out, `\`)
		}
		fmt.Fprintf(out, "%s  %s\n", s.SHA256, name)
	}
	return out.Flush()
}

// Expect returns files with the digests of sums laid over them. Relative names
// in sums start from baseDir, and two names match if they lead to the same file.
// A sum for a file that is not listed, or that already expects another digest,
// is added with the role "pinned", so that every expectation is checked.
func Expect(files []File, sums []Checksum, baseDir string) []File {
	canonical := func(path string) string {
		if resolved, err := realPath(path); err == nil {
			return resolved
		}
		if abs, err := filepath.Abs(path); err == nil {
			return abs
		}
		return path
	}
	out := slices.Clone(files)
	listed := map[string][]int{}
	for i, f := range out {
		key := canonical(f.Path)
		listed[key] = append(listed[key], i)
	}
	for _, s := range sums {
		path := filepath.FromSlash(s.Path)
		if !filepath.IsAbs(path) {
			path = filepath.Join(baseDir, path)
		}
		key, placed := canonical(path), false
		for _, i := range listed[key] {
			if out[i].Want.IsZero() || out[i].Want == s.SHA256 {
				out[i].Want, placed = s.SHA256, true
			}
		}
		if !placed {
			listed[key] = append(listed[key], len(out))
			out = append(out, File{Role: "pinned", Path: path, Want: s.SHA256})
		}
	}
	return out
}
