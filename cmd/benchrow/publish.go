package main

import "github.com/urfave/cli/v3"

func publishCommands() []*cli.Command { return nil }
