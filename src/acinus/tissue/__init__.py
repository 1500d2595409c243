"""What a pixel is: illumination, air or tissue, compartment."""
