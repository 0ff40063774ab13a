"""Many replicas of anything: seeds, workers and the store."""
