"""The methods text: every setting that a reader needs to repeat the study, and nothing that was not done."""
