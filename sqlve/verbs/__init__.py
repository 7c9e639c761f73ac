"""A file for each algorithm, with its public function, its task and its answer."""
