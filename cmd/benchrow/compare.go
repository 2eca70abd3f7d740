package main

import "github.com/urfave/cli/v3"

func compareCommands() []*cli.Command { return nil }
