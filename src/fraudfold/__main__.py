"""``python -m fraudfold``."""

from fraudfold.cli import main

if __name__ == "__main__":
    main()
