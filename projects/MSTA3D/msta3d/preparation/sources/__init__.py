"""Where scenes come from. Each source makes a `Plan`."""
