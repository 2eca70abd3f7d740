package row

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/files"
	"github.com/benchrow/benchrow/internal/jsontree"
	"github.com/benchrow/benchrow/internal/plain"
)

const (
	maxBundleFiles = 256
	maxBundleBytes = 2 << 30
)

// Bundle is a row's folder or zip, open for reading. It yields only plain
// files that lie directly in it: never a link, a device or a path outside.
type Bundle struct {
	files  map[string]bundleFile
	others []string // entries that are no plain files of the bundle
	litter []string // what file managers leave behind
	closer io.Closer
}

type bundleFile struct {
	size int64
	open func() (io.ReadCloser, error)
}

// OpenBundle opens a bundle's folder, or a zip of it. It checks nothing but
// the limits of 256 files and 2 GiB; see [Verify].
func OpenBundle(name string) (*Bundle, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	b := &Bundle{files: map[string]bundleFile{}}
	if info.IsDir() {
		err = b.readFolder(name)
	} else {
		err = b.readZip(name)
	}
	var total int64
	for _, f := range b.files {
		total += min(f.size, maxBundleBytes+1)
	}
	if err == nil && total > maxBundleBytes {
		err = fmt.Errorf("its files are beyond the limit of %d GiB", maxBundleBytes>>30)
	}
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	slices.Sort(b.others)
	slices.Sort(b.litter)
	return b, nil
}

var errTooManyFiles = fmt.Errorf("it has more than %d entries, the limit for a bundle", maxBundleFiles)

func (b *Bundle) readFolder(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	b.closer = root
	folder, err := root.Open(".")
	if err != nil {
		return err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(maxBundleFiles + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if len(names) > maxBundleFiles {
		return errTooManyFiles
	}
	for _, name := range names {
		info, err := root.Lstat(name)
		switch {
		case err != nil:
			return err
		case isLitter(name):
			b.litter = append(b.litter, name)
		case !info.Mode().IsRegular():
			b.others = append(b.others, name)
		default:
			b.files[name] = bundleFile{info.Size(), func() (io.ReadCloser, error) { return files.OpenIn(root, name) }}
		}
	}
	return nil
}

func (b *Bundle) readZip(name string) error {
	file, size, err := files.Open(name)
	if err != nil {
		return err
	}
	b.closer = file
	// The reader holds the whole directory in memory, so bound what it may read of it.
	source := &budgetReader{r: file, left: 1 << 20}
	archive, err := zip.NewReader(source, size)
	if errors.Is(err, errTooManyFiles) || (archive != nil && len(archive.File) > 2*maxBundleFiles) {
		return errTooManyFiles
	}
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return fmt.Errorf("it is not a bundle's folder or zip: %w", err)
	}
	source.left = -1

	for _, f := range archive.File {
		f.Name = strings.ReplaceAll(f.Name, `\`, "/") // as some tools on Windows write it
	}
	prefix, err := bundleFolder(archive.File)
	if err != nil {
		return err
	}
	for _, f := range archive.File {
		base, inside := strings.CutPrefix(f.Name, prefix)
		_, twice := b.files[base]
		switch {
		case strings.HasSuffix(f.Name, "/") && strings.HasPrefix(prefix, f.Name): // the folder, or one above it
		case inLitter(f.Name):
			b.litter = append(b.litter, f.Name)
		case !inside || twice || !f.Mode().IsRegular() || strings.Contains(base, "/") || !filepath.IsLocal(base):
			b.others = append(b.others, f.Name)
		default:
			b.files[base] = bundleFile{int64(min(f.UncompressedSize64, maxBundleBytes+1)), f.Open}
		}
	}
	return nil
}

func inLitter(name string) bool {
	return isLitter(path.Base(name)) || strings.HasPrefix(name, "__MACOSX/")
}

// bundleFolder finds the folder of a zip, at any depth, that holds a bundle's files; "" is its top.
func bundleFolder(files []*zip.File) (string, error) {
	held := map[string]int{}
	for _, f := range files {
		dir, base := path.Split(f.Name)
		if slices.Contains([]string{SumsFile, RowFile, JournalFile}, base) && filepath.IsLocal(f.Name) && !inLitter(f.Name) && !isLitter(path.Base(dir)) {
			held[dir]++
		}
	}
	folders := slices.SortedFunc(maps.Keys(held), func(a, b string) int { return cmp.Or(held[b]-held[a], cmp.Compare(a, b)) })
	switch {
	case len(folders) == 0:
		return "", nil
	case len(folders) > 1 && held[folders[1]] >= 3:
		return "", fmt.Errorf("it holds several bundles, such as %q and %q; unpack it, and name their folders", path.Clean(folders[0]), path.Clean(folders[1]))
	}
	return folders[0], nil
}

// layoutHint says why a zip's row was not found, if its entries show it.
func (b *Bundle) layoutHint() string {
	for _, name := range slices.Concat(b.Files(), b.others) {
		switch {
		case path.Base(name) == RowFile:
			return fmt.Sprintf(", but for %q, which lies outside the archive's own folders; zip the bundle's folder again", name)
		case strings.HasSuffix(name, ".zip"):
			return fmt.Sprintf(", but it has %q, which may be a bundle; name that itself", name)
		}
	}
	return ""
}

// budgetReader fails once more than left bytes were read; a negative left is no limit.
type budgetReader struct {
	r    io.ReaderAt
	left int
}

func (b *budgetReader) ReadAt(p []byte, off int64) (int, error) {
	if b.left >= 0 {
		if len(p) > b.left {
			return 0, errTooManyFiles
		}
		b.left -= len(p)
	}
	return b.r.ReadAt(p, off)
}

// isLitter reports whether a file manager leaves files of this name behind.
func isLitter(name string) bool {
	return strings.HasPrefix(name, "._") || strings.HasSuffix(name, ":Zone.Identifier") ||
		slices.Contains([]string{".ds_store", "thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", ".directory"}, strings.ToLower(name))
}

// Files lists the bundle's plain files, sorted.
func (b *Bundle) Files() []string {
	return append([]string{}, slices.Sorted(maps.Keys(b.files))...)
}

// ReadFile returns one of the bundle's files, unless it has more than limit bytes.
func (b *Bundle) ReadFile(name string, limit int64) ([]byte, error) {
	r, err := b.open(name, limit)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data := make([]byte, b.files[name].size)
	_, err = io.ReadFull(r, data)
	return data, err
}

// open reads no more of a file than the size that it was listed with.
func (b *Bundle) open(name string, limit int64) (io.ReadCloser, error) {
	f, ok := b.files[name]
	if !ok {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	if f.size > limit {
		return nil, fmt.Errorf("%s is beyond the limit of %s", name, plain.Bytes(limit))
	}
	r, err := f.open()
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.LimitReader(r, f.size+1), r}, nil
}

// Close releases the bundle.
func (b *Bundle) Close() error {
	if b.closer == nil {
		return nil
	}
	return b.closer.Close()
}

// readRowFile returns the row.json of a bundle, or the file itself.
func readRowFile(name string) ([]byte, error) {
	bundled, err := files.IsFolderOrZip(name)
	if err != nil {
		return nil, err
	}
	if !bundled {
		return files.Read(name, maxRowBytes)
	}
	b, err := OpenBundle(name)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	data, err := b.ReadFile(RowFile, maxRowBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}

func checkRowSyntax(data []byte) ([]jsontree.Duplicate, error) {
	return jsontree.Check(data, jsontree.Limits{MaxBytes: maxRowBytes, MaxDepth: maxDepth, MaxValues: maxRowValues})
}

// ReadReference reads the id, the salt and the prompt digests of a row that
// another must match. name is a bundle, or any JSON file with runs that have a
// prompt_sha256.
func ReadReference(name string) (ref Reference, salt string, err error) {
	data, err := readRowFile(name)
	if err != nil {
		return ref, "", err
	}
	var doc struct {
		ID      string `json:"id"`
		Prompts struct {
			Salt string `json:"salt"`
		} `json:"prompts"`
		Runs []struct {
			Prompt identity.Digest `json:"prompt_sha256"`
		} `json:"runs"`
	}
	if _, err = checkRowSyntax(data); err == nil {
		err = json.Unmarshal(data, &doc)
	}
	if err == nil && len(doc.Runs) == 0 {
		err = errors.New("it has no runs")
	}
	if err != nil {
		return ref, "", fmt.Errorf("%s is not a row whose prompts can be matched: %w", name, err)
	}
	ref.ID = cmp.Or(doc.ID, filepath.Base(name))
	for _, run := range doc.Runs {
		ref.Prompts = append(ref.Prompts, run.Prompt)
	}
	return ref, doc.Prompts.Salt, nil
}
