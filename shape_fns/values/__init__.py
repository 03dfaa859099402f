"""Follows the values of small tensors through the ops of every vocabulary, so that computed sizes become dims."""
