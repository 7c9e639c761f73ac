"""The statements that take many sequences through one chain, all of them a step at a time."""
