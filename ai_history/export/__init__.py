"""Write sessions to archives, and maintain those archives."""
