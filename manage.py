#!/usr/bin/env python3
"""The same as `towpath-server`."""

from controlplane.cli import main

if __name__ == "__main__":
    main()
