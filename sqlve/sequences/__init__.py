"""Many sequences of events under one chain: `score_chain` and `fit_chain`."""
