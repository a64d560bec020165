import sys

from conjucheck.cli import main

sys.exit(main())
