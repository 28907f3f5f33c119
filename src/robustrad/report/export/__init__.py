"""The report as stored data, and the files that a journal takes."""
