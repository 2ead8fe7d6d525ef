"""The Shift benchmark: sensors, instruments, people and cameras."""
