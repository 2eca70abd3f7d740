// Package trainedtest holds the tests that run real engines on the trained
// model of `make model`. Their names start with TestTrained, which puts them
// into `make test-engines` and keeps them out of `make test`.
package trainedtest
