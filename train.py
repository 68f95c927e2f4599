"""The same as `phonotrellis train`."""

import sys

from phonotrellis.commands import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
