"""The same as `phonotrellis decode`."""

import sys

from phonotrellis.commands import main

if __name__ == "__main__":
    main(["decode", *sys.argv[1:]])
