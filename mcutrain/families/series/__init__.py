"""Models that keep a window of readings: forecasts, and classes of movement."""
