"""Images with label maps, on which CAT-Seg trains, and the views that name a prepared scan."""
