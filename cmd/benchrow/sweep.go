package main

import "github.com/urfave/cli/v3"

func sweepCommands() []*cli.Command { return nil }
