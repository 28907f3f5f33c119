"""ComBat, batch diagnostics and profile clustering."""
