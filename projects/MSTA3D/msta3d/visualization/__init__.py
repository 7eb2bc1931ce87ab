"""Results to colours and pictures, without a display."""
