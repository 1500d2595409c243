"""A reader for each kind of image file. Each is imported only when a file needs it."""
