"""`python -m fhat`."""

from fhat.cli.app import main

raise SystemExit(main())
