package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/benchrow/benchrow/identity"
)

// A snapshot is the files of a repository at one revision.
type snapshot struct {
	repository, revision string
	files                []pinned
}

type pinned struct {
	name   string
	bytes  int64
	sha256 string
}

type hub struct {
	endpoint string
	patience time.Duration // how long it may be silent
	progress io.Writer
}

// fetch makes folder hold the snapshot. A file gets its name only once its
// digest is right, and a download that broke off is continued.
func (h hub) fetch(ctx context.Context, s snapshot, folder string) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	for _, file := range s.files {
		path := filepath.Join(folder, file.name)
		if sum, err := digest(path); err == nil && sum == file.sha256 {
			continue
		}
		url := strings.Join([]string{strings.TrimRight(h.endpoint, "/"), s.repository, "resolve", s.revision, file.name}, "/")
		partial := path + ".partial"
		if err := h.download(ctx, url, partial, file); err != nil {
			return fmt.Errorf("%s cannot be had from the model hub: %w\n  Run this again when the hub can be reached, or name a mirror in HF_ENDPOINT; what has arrived is kept", file.name, err)
		}
		sum, err := digest(partial)
		if err != nil {
			return err
		}
		if sum != file.sha256 {
			return errors.Join(fmt.Errorf("%s has the SHA-256 %s, not the pinned %s\n  It was thrown away. Run this again; if that does not help, the hub or a proxy serves something else, so name a mirror in HF_ENDPOINT",
				url, sum, file.sha256), os.Remove(partial))
		}
		if err := os.Rename(partial, path); err != nil {
			return err
		}
	}
	return nil
}

func (h hub) download(ctx context.Context, url, path string, file pinned) error {
	var have int64
	if info, err := os.Stat(path); err == nil {
		have = info.Size()
	}
	if have >= file.bytes {
		return nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(h.patience, func() { cancel(fmt.Errorf("it was silent for %s", h.patience)) })
	defer silence.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	if have > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", have))
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	mode := os.O_APPEND
	switch reply.StatusCode {
	case http.StatusPartialContent:
	case http.StatusOK:
		mode, have = os.O_TRUNC, 0
	default:
		return fmt.Errorf("%s answered %s", url, reply.Status)
	}
	fmt.Fprintf(h.progress, "downloading %s (%d bytes)\n", file.name, file.bytes-have)
	out, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|mode, 0o644)
	if err != nil {
		return err
	}
	// One byte too many is enough to spoil the digest of a longer file.
	_, err = io.Copy(out, io.LimitReader(watched{reply.Body, silence, h.patience}, file.bytes-have+1))
	return errors.Join(err, out.Close())
}

// watched puts a timer back whenever a read ends.
type watched struct {
	io.Reader
	timer *time.Timer
	by    time.Duration
}

func (w watched) Read(p []byte) (int, error) {
	defer w.timer.Reset(w.by)
	return w.Reader.Read(p)
}

func digest(path string) (string, error) {
	data, err := os.ReadFile(path) // the conversion holds the whole file too
	return identity.Sum(data).String(), err
}
