"""`python -m fastwalk` is the `fastwalk` command."""

from fastwalk.cli import main

if __name__ == "__main__":
    main()
