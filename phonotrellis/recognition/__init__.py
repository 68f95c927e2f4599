"""From frames to words: decoding passes, adaptation, rejection, confidence and streaming."""
