"""Run the `fastwalk` command from a checkout."""

from fastwalk.cli import main

if __name__ == "__main__":
    main()
