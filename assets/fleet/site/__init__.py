"""The static site that `publish` writes. Start at `writer.write_site`.

A server's page is `server_page.ServerPage` drawn by the macro in `templates/server_content.html`, which any page that
extends `layout.html` can use.
"""
