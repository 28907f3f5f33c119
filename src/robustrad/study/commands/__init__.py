"""One module for each command: the function that Python, the command line and Slicer all call."""
