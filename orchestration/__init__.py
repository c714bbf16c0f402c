"""How things start: definitions, executors, schedules, sensors, the command line and the demo."""
