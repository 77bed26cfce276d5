"""The Claude reasoner. Importing this package does not import the SDK."""
