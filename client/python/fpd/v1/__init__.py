"""The API of proto/fpd/v1. The modules here are written by generate.py."""
