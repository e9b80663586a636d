"""The shape and stride rule of each operator. Importing a file registers its rules."""
