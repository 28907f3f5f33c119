"""A file for each step of a study, named after its section of the settings, with its public function."""
