package identity

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// File names a file to pin.
type File struct {
	// Role says what the file is to the caller, such as "engine" or "model".
	Role string `json:"role,omitempty"`
	// Path is where the file is. Symbolic links are followed.
	Path string `json:"path"`
	// Want is the digest that the file must have, if one is expected.
	Want Digest `json:"want_sha256,omitzero"`
	// Cacheable allows the digest to come from a digest cache.
	Cacheable bool `json:"cacheable,omitempty"`
}

// Pin is what a file held when it was read.
type Pin struct {
	// Role says what the file is, such as "engine" or "model".
	Role string `json:"role,omitempty"`
	// Path is the file's path as it was given.
	Path string `json:"path"`
	// RealPath is the absolute path with symbolic links resolved.
	RealPath string `json:"real_path,omitempty"`
	// SizeBytes is the length of what was hashed. It means nothing without a digest.
	SizeBytes int64 `json:"size_bytes"`
	// SHA256 is the file's digest, absent if the file could not be read.
	SHA256 Digest `json:"sha256,omitzero"`
	// Want is the digest that was expected, if any.
	Want Digest `json:"want_sha256,omitzero"`
	// ReadAt is when the reading of the bytes began, also for a cached digest.
	ReadAt time.Time `json:"read_at,omitzero"`
	// Cached says that the digest is from an earlier reading, since when the stat key has not changed.
	Cached bool `json:"cached,omitempty"`
	// StatKey joins device, inode, size, mtime and ctime. It is absent where a change could leave them the same.
	StatKey string `json:"stat_key,omitempty"`
	// Access gives the file's mode and number of links, which move its ctime and not its bytes.
	Access string `json:"access,omitempty"`
	// Touched says, in a pin that was made again, what happened to the file meanwhile, even if its digest is the same.
	Touched Touch `json:"touched,omitempty"`
	// Error says why the file could not be read.
	Error string `json:"error,omitempty"`
}

// OK reports whether the file was read and has the expected digest, if any.
func (p Pin) OK() bool {
	return p.Error == "" && !p.SHA256.IsZero() && (p.Want.IsZero() || p.Want == p.SHA256)
}

// Problem says why the pin is not OK, naming the file. It is empty if it is OK.
func (p Pin) Problem() string {
	switch {
	case p.OK():
		return ""
	case p.Error != "":
		return p.Path + ": " + p.Error
	case p.SHA256.IsZero():
		return p.Path + ": it was not read"
	}
	return fmt.Sprintf("%s: its sha256 is %s, expected %s", p.Path, p.SHA256, p.Want)
}

// Options adjusts the reading of files. The zero value reads every byte.
type Options struct {
	// Cache serves and stores the digests of Cacheable files.
	Cache *Cache
	// Progress is told how many of the bytes to be read are done. Calls do not
	// overlap, and doneBytes never falls.
	Progress func(doneBytes, totalBytes int64)
}

// PinFiles hashes files in parallel and returns their pins in the same order. A
// file that is listed twice, under any name, is read once. A file that is
// missing, unreadable, special or being written fails in its own Pin, so that
// all failures can be listed at once; the error is only ever the context's.
func PinFiles(ctx context.Context, files []File, o Options) ([]Pin, error) {
	return pinAll(ctx, files, o, func(i int, key string) (reading, bool) {
		if !files[i].Cacheable {
			return reading{}, false
		}
		return o.Cache.lookup(key)
	})
}

// rereadBytes is the size up to which Recheck always reads a file again.
const rereadBytes = 64 << 20

// Recheck pins the same paths again, each expected to have its earlier digest.
// A file over 64 MiB whose stat key is unchanged keeps that digest and is marked
// Cached; any other is read again. The digest cache is not consulted.
func Recheck(ctx context.Context, pins []Pin, o Options) ([]Pin, error) {
	files := make([]File, len(pins))
	for i, p := range pins {
		files[i] = File{Role: p.Role, Path: p.Path, Want: p.SHA256}
		if p.SHA256.IsZero() {
			files[i].Want = p.Want
		}
	}
	// A pin of a file that was written a moment ago states no key, so the keys are kept here.
	keys := make([]string, len(pins))
	again, err := pinAll(ctx, files, o, func(i int, key string) (reading, bool) {
		p := pins[i]
		keys[i] = key
		return reading{p.SHA256, p.ReadAt}, p.SizeBytes > rereadBytes && p.StatKey == key && !p.SHA256.IsZero()
	})
	for i := range again {
		again[i].Touched = Pin{StatKey: keys[i], Access: again[i].Access}.TouchedSince(pins[i])
	}
	return again, err
}

// reading is the outcome of hashing a file.
type reading struct {
	digest Digest
	at     time.Time
}

// pinAll pins files, reading those for which earlier has nothing to offer under
// the file's present stat key.
func pinAll(ctx context.Context, files []File, o Options, earlier func(i int, key string) (reading, bool)) ([]Pin, error) {
	pins := make([]Pin, len(files))
	jobOf := make([]*job, len(files))
	byID := map[string]*job{}
	var jobs []*job
	for i, f := range files {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		p := &pins[i]
		*p = Pin{Role: f.Role, Path: f.Path, Want: f.Want}
		resolved, st, err := locate(f.Path)
		p.RealPath = resolved
		if err != nil {
			p.Error = cause(err)
			continue
		}
		if key := st.key(); key != "" {
			p.Access = fmt.Sprintf("%s %d", st.mode, st.links)
			// A mismatch is never declared on the word of the cache.
			if r, ok := earlier(i, key); ok && (f.Want.IsZero() || f.Want == r.digest) {
				p.SizeBytes, p.SHA256, p.ReadAt, p.StatKey, p.Cached = st.size, r.digest, r.at, key, true
				continue
			}
		}
		id := cmp.Or(st.key(), resolved) // the same for all names of one file
		if byID[id] == nil {
			byID[id] = &job{path: resolved, stat: st, left: st.size}
			jobs = append(jobs, byID[id])
		}
		jobOf[i] = byID[id]
		jobOf[i].store = jobOf[i].store || f.Cacheable && o.Cache != nil
	}
	if err := hashAll(ctx, jobs, o); err != nil {
		return nil, err
	}
	for i, j := range jobOf {
		switch p := &pins[i]; {
		case j == nil:
		case j.err != nil:
			p.Error = cause(j.err)
		default:
			p.SizeBytes, p.SHA256, p.ReadAt, p.StatKey = j.stat.size, j.digest, j.at, j.key
		}
	}
	return pins, nil
}
