"""The local web app: run a study, inspect and correct it, and count by hand."""
