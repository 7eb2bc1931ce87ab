"""What training and testing add to mmengine's runner."""
