"""A second look at a scan through pictures, by a pretrained image segmenter."""
