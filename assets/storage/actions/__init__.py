"""One typed function for each thing that an operator does. Commands and ops both call these."""
