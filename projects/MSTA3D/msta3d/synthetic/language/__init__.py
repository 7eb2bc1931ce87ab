"""Names and sentences about generated rooms."""
