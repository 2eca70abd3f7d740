// Package projecttest holds the tests of the project as a whole: its import
// rules, its manual, its examples, and the bundles of earlier releases.
package projecttest
