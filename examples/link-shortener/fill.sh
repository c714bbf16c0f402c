#!/bin/sh
# Makes a few links through the app, which `wrangler dev` serves.
put() { curl -fsS -X PUT "${APP:-http://127.0.0.1:8787}/$1" -d "$2"; }
put ferry '{"url": "https://example.com/ferries", "title": "Ferry times", "user": "u1", "tags": ["Travel", "sea"]}'
put tides '{"url": "https://example.com/tides", "user": "u2", "tags": ["Sea"]}'
put sale '{"url": "https://example.com/sale", "title": "Today only", "user": "u1", "tags": ["offers"], "seconds": 86400}'
