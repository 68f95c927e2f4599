"""The stages of training, in order. They are here so that `--help` need not import the trainer."""

STAGES = "mono", "tri", "lda", "sat"
