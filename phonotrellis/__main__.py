"""`python -m phonotrellis` is the `phonotrellis` command."""

from phonotrellis.commands import main

main()
