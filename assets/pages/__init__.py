"""What every HTML page shares: `layout.html`, `style.css`, and the Jinja environment that renders them."""
