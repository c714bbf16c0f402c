"""Finding outstanding work in `mining_queue`, and telling the miner of it."""
