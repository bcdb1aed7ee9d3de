"""`python -m octet` is the `octet` program."""

from _octet_program import main

if __name__ == "__main__":
    main()
