"""The documented Python interface. `cardiorules` exports its names."""
