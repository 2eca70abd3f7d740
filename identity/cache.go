package identity

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/benchrow/benchrow/internal/files"
)

// Cache remembers digests by device, inode, size, mtime and ctime, so that model
// files of tens of gigabytes are read once. It notices ordinary writes, even with
// the mtime set back, but not a failing disk, and it trusts whoever can write to
// its folder.
//
// It is a folder with one small file for each file remembered, so processes
// share it without locks, and it can be deleted at any time. Entries belong to
// one machine. A damaged entry or an unwritable folder costs a new reading and
// is not an error. A nil Cache remembers nothing, and on Windows, which has no
// ctime, neither does any other.
type Cache struct {
	dir     string
	machine string
}

// DefaultCachePath returns benchrow/digests under the user's cache folder, or ""
// if the user has none.
func DefaultCachePath() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "benchrow", "digests")
}

// OpenCache returns the cache in the folder path, which is made on first use.
// For an empty path it returns nil.
func OpenCache(path string) *Cache {
	if path == "" {
		return nil
	}
	// Nodes cloned from one image share a machine id, and strangers can share a name.
	name, _ := os.Hostname()
	return &Cache{dir: path, machine: name + " " + readSmall("/etc/machine-id")}
}

// entry names the file by device and inode alone, so that a new version of a
// file replaces the entry of the old.
func (c *Cache) entry(key string) string {
	device, rest, _ := strings.Cut(key, ":")
	inode, _, _ := strings.Cut(rest, ":")
	return filepath.Join(c.dir, Sum([]byte(c.machine+" "+device+" "+inode)).String())
}

// encode ends the entry with a checksum that ties it to the machine and the key.
func (c *Cache) encode(key string, r reading) string {
	body := fmt.Sprintf("%s %s", r.digest, r.at.Format(time.RFC3339Nano))
	return fmt.Sprintf("%s %s", body, Sum([]byte(c.machine+" "+key+" "+body)))
}

func (c *Cache) lookup(key string) (reading, bool) {
	if c == nil {
		return reading{}, false
	}
	text := readSmall(c.entry(key))
	fields := strings.Fields(text)
	if len(fields) != 3 {
		return reading{}, false
	}
	digest, digestErr := ParseDigest(fields[0])
	at, timeErr := time.Parse(time.RFC3339Nano, fields[1])
	r := reading{digest, at}
	return r, digestErr == nil && timeErr == nil && text == c.encode(key, r)
}

func (c *Cache) store(key string, r reading) {
	if os.MkdirAll(c.dir, 0o700) == nil {
		_ = files.Write(c.entry(key), []byte(c.encode(key, r)+"\n"), 0o600)
	}
}

// readSmall returns the first 4 KiB of a file, trimmed, or "" if it cannot.
func readSmall(path string) string {
	f, err := openRegular(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, 4<<10))
	return strings.TrimSpace(string(data))
}
