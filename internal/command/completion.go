package command

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v3"
)

// configureCompletion replaces the library's script for bash, which fails
// without the bash-completion package, and evaluates the line being typed.
func configureCompletion(c *cli.Command) {
	c.Hidden, c.Usage = false, "print a completion script for bash, zsh, fish or pwsh"
	c.Command("bash").Action = func(_ context.Context, cmd *cli.Command) error {
		_, err := io.WriteString(Stdout(cmd), bashCompletion(cmd.Root()))
		return err
	}
}

const bashScript = `# Completion for %[1]s: commands, flags, and otherwise files.
%[2]s() {
	local word=${COMP_WORDS[COMP_CWORD]} command= flags= commands= depth=2
	((COMP_CWORD > 1)) && command=${COMP_WORDS[1]}
	case $command in
%[3]s	*) %[4]s depth=1 ;;
	esac
	COMPREPLY=()
	if [[ $word == -* ]]; then
		COMPREPLY=($(compgen -W "$flags" -- "$word"))
	elif ((COMP_CWORD == depth)); then
		COMPREPLY=($(compgen -W "$commands" -- "$word"))
	fi
}
complete -o bashdefault -o default -F %[2]s %[1]s
`

func bashCompletion(root *cli.Command) string {
	words := func(cmd *cli.Command) string {
		var flags, commands []string
		for _, f := range cmd.VisibleFlags() {
			flags = append(flags, "--"+f.Names()[0])
		}
		for _, sub := range cmd.VisibleCommands() {
			commands = append(commands, sub.Name)
		}
		return fmt.Sprintf("flags='%s' commands='%s'", strings.Join(flags, " "), strings.Join(commands, " "))
	}
	var cases strings.Builder
	for _, sub := range root.VisibleCommands() {
		fmt.Fprintf(&cases, "\t%s) %s ;;\n", sub.Name, words(sub))
	}
	return fmt.Sprintf(bashScript, root.Name, "_complete_"+strings.ReplaceAll(root.Name, "-", "_"), cases.String(), words(root))
}
