"""Kernels that run a pretrained neural network, whose hidden layer serves as features."""
