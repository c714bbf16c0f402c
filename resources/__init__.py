"""What talks to the outside, and the two encodings in which values leave the process: `javascript` and `digest`."""
