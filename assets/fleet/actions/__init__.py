"""One function for each thing that an operator does to the fleet. Each takes text as it was typed, and checks it."""
