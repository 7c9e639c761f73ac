"""What the verbs share: asking, decoding, walking and explaining a conflict."""
