package main

import "github.com/urfave/cli/v3"

func verifyCommands() []*cli.Command { return nil }
