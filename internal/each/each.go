// Package each holds the operations on lists that package slices lacks.
package each

import "slices"

// Map gives f of each item, and nil for no items.
func Map[T, U any](list []T, f func(T) U) (out []U) {
	for _, item := range list {
		out = append(out, f(item))
	}
	return out
}

// Once appends those of the items that the list does not have yet.
func Once[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// First points at the first item that fits, and is nil if none does.
func First[T any](list []T, fits func(T) bool) *T {
	if i := slices.IndexFunc(list, fits); i >= 0 {
		return &list[i]
	}
	return nil
}

// Common counts the leading items that two lists share.
func Common[T comparable](a, b []T) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
