"""SBC in one call: a file per sampler, each giving the runner its `simulate` and `fit`."""
