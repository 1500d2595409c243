"""Sample sheet, runner, results folder, statistics, agreement."""
