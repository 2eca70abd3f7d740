package main

import "github.com/urfave/cli/v3"

func reportCommands() []*cli.Command { return nil }
