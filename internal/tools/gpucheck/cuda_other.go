//go:build !linux || !cgo

package main

import "errors"

var errNoCUDA = errors.New("CUDA needs Linux and a build with cgo")

func cudaStart() error                      { return errNoCUDA }
func cudaAllocate(uint64) (uint64, error)   { return 0, errNoCUDA }
func cudaFill(uint64, uint64, uint32) error { return errNoCUDA }
