package main

import "github.com/urfave/cli/v3"

func machineCommands() []*cli.Command { return nil }
