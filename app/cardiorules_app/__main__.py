"""Entry point for `python -m cardiorules_app`, which the desktop shortcut runs."""

import sys

from cardiorules_app.main import main

if __name__ == "__main__":
    sys.exit(main())
