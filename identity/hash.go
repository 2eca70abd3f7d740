package identity

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	bufferBytes = 128 << 10 // small enough to stay in the CPU's cache between the copy and the hash
	turnBytes   = 32 << 20  // long enough that a spinning disk seldom seeks
	maxWorkers  = 32
)

var errChanged = errors.New("it changed while it was being read; wait for whatever writes it to finish")

// job is the hashing of one file, done in turns.
type job struct {
	path  string
	stat  stat
	store bool // put the digest in the cache
	left  int64
	file  *os.File
	hash  hash.Hash

	reading
	key string
	err error
}

// hashAll runs the jobs. Each turn goes to the file with the most left to read,
// so that the cores finish together however the bytes are divided among files.
func hashAll(ctx context.Context, jobs []*job, o Options) error {
	var (
		mu          sync.Mutex
		done, total int64
		mostLeft    = func(a, b *job) int { return cmp.Compare(b.left, a.left) }
		waiting     = slices.SortedFunc(slices.Values(jobs), mostLeft)
	)
	for _, j := range jobs {
		total += j.left
	}
	// next takes back the job that has had its turn, and hands out another.
	next := func(j *job, progress int64) *job {
		mu.Lock()
		defer mu.Unlock()
		if j != nil && j.left > 0 {
			at, _ := slices.BinarySearchFunc(waiting, j, mostLeft)
			waiting = slices.Insert(waiting, at, j)
		}
		if ctx.Err() != nil {
			return nil
		}
		if done += progress; o.Progress != nil {
			o.Progress(done, total)
		}
		if len(waiting) == 0 {
			return nil
		}
		j, waiting = waiting[0], waiting[1:]
		return j
	}
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxWorkers, len(jobs)) {
		workers.Go(func() {
			buf := make([]byte, bufferBytes)
			for j := next(nil, 0); j != nil; {
				before := j.left
				if j.err = j.turn(ctx, buf); j.err != nil || j.left == 0 {
					j.left = 0
					j.file.Close()
					if j.err == nil && j.store && j.key != "" {
						o.Cache.store(j.key, j.reading)
					}
				}
				j = next(j, before-j.left)
			}
		})
	}
	workers.Wait()
	for _, j := range waiting {
		j.file.Close()
	}
	return ctx.Err()
}

func (j *job) turn(ctx context.Context, buf []byte) error {
	if j.file == nil {
		if err := j.begin(); err != nil {
			return err
		}
	}
	for stop := max(0, j.left-turnBytes); j.left > stop; {
		if err := ctx.Err(); err != nil {
			return err
		}
		n, err := j.file.Read(buf[:min(int64(len(buf)), j.left)])
		if errors.Is(err, io.EOF) {
			return errChanged
		} else if err != nil {
			return err
		}
		j.hash.Write(buf[:n])
		j.left -= int64(n)
	}
	if j.left > 0 {
		return nil
	}
	if n, _ := j.file.Read(buf[:1]); n > 0 {
		return errChanged
	}
	info, err := os.Stat(j.path)
	if err != nil || statOf(info) != j.stat {
		return errChanged
	}
	j.hash.Sum(j.digest[:0])
	return nil
}

func (j *job) begin() (err error) {
	if j.file, err = openRegular(j.path); err != nil {
		return err
	}
	settled := j.stat.settledAt()
	if wait := time.Until(settled); wait <= fineTick && (j.store || j.stat.size > rereadBytes) {
		time.Sleep(wait) // A moment now saves reading it all again later.
	}
	j.hash, j.at = sha256.New(), time.Now().UTC()
	if !j.at.Before(settled) {
		j.key = j.stat.key()
	}
	return nil
}
