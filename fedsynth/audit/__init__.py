"""An attack on the real site code, with simulated people, that bounds epsilon from below."""
