"""The compiled recursions of HMM inference. They take arrays that have already been checked."""
