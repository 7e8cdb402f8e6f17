"""The command line. It lives in a module of its own, which worker processes can import."""

import sys

from .run import main

sys.exit(main())
