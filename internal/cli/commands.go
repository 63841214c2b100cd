package cli

// subcommands lists the commands in the order of the help text.
func subcommands() []command {
	return []command{
		runCommand(),
		replayCommand(),
		minimizeCommand(),
		diffCommand(),
		completionCommand(),
	}
}
