"""The ``robustrad`` command. Each subcommand only passes its arguments to the Python function of its name."""
