#!/bin/sh
# Saves a few notes through the app, which `wrangler dev` serves.
for note in ferry tides harbour; do curl -fsS -X PUT "${APP:-http://127.0.0.1:8787}/$note" -d "About the $note"; done
