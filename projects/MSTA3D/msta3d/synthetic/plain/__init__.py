"""Plain rooms, which make a quick benchmark, and the views and objects made like them."""
