// Package sample has one of each thing that the generator handles.
package sample

import (
	"encoding/json"
	"net/netip"
	"time"

	"github.com/benchrow/benchrow/identity"
	"github.com/benchrow/benchrow/internal/tools/schemagen/testdata/other"
)

// Record is the root. It holds a [Window].
type Record struct {
	base
	// Status says whether
	// the record stands.
	Status  Status          `json:"status"`
	Code    Code            `json:"code,omitempty"` // Code says why not.
	Digest  identity.Digest `json:"digest,omitzero"`
	At      time.Time       `json:"at"`
	Took    time.Duration   `json:"took_ns"`
	Addr    netip.Addr      `json:"addr"`
	Raw     json.RawMessage `json:"raw"`
	Ours    *Window         `json:"ours"`
	Theirs  []other.Window  `json:"theirs"`
	Counts  map[int]*int    `json:"counts,omitempty"`
	Parent  *Record         `json:"parent,omitempty"`
	Skipped int             `json:"-"`
}

type base struct {
	// ID names the record.
	ID string `json:"id"`
}

// Window is a number of tokens.
type Window struct {
	Tokens int `json:"tokens"`
}

// Status is a closed list.
type Status string

// The statuses.
const (
	// Good means that it stands.
	Good Status = "good"
	Bad         = Status("b" + "ad")
	Best        = Good
)

// Code is an open set.
type Code string

// Late is the one code so far.
const Late Code = "late"
