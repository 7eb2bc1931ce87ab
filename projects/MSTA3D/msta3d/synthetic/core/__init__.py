"""What both generators build on: parts, furniture and a depth camera."""
