"""Label files, read and changed one picture at a time. What is not edited stays as it is."""
