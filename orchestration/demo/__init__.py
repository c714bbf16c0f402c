"""The demo: invented data and servers, on loopback."""
