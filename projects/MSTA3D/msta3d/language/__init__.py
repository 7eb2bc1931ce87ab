"""Reading a sentence, and finding the object that it describes among named ones."""
