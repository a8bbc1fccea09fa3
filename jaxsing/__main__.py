"""`python -m jaxsing`."""

from jaxsing.cli.app import main

main()
