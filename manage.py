#!/usr/bin/env python
from propflow.cli import main

if __name__ == "__main__":
    main()
