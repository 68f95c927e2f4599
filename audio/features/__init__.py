"""Samples to frames: front ends, normalisation and voice activity detection."""
