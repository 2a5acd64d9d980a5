"""The fast path for large text files: prove that a file is regular, and parse only the columns that are asked for.

Nothing here refuses a file. One that cannot be proved regular goes to its format's careful reader, which gives the same
table or says what is wrong.
"""
