"""Data for the point networks' own tasks: single objects, and rooms of one size."""
