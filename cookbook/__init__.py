"""The course: chapter sources, and the commands that build, run and check them."""
