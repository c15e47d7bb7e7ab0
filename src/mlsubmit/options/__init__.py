"""Every option declared once, and the flags, files and profiles that set them."""
