"""Logs as series: readings on a regular clock, and the parts to train and test on."""
