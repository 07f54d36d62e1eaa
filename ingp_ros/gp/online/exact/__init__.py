"""One output's exact GP: its prior, its noise and its posterior."""
