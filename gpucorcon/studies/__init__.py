"""The compression study: the score's distribution when the tensor is compressed at random."""
