"""Long runs that are started by hand. The test suite runs a little of each."""
