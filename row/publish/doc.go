// Package publish turns bundles into a static site that strangers can verify,
// and checks the signatures on such bundles.
//
// A published bundle is a redacted copy: its journal is aliased and its row is
// derived again, so the copy verifies by itself and states the same figures.
// Verifying shows that a record is consistent, and a signature shows who
// published it; neither shows that the publisher was honest. The package
// uploads nothing.
package publish
