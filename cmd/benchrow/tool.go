package main

import "github.com/urfave/cli/v3"

func toolCommands() []*cli.Command { return nil }
