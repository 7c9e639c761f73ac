import sys

from sqlve.cli import main

sys.exit(main())
