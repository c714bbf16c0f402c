#!/bin/sh
# Uploads a few files through the app, which `wrangler dev` serves.
put() { curl -fsS -X PUT "${APP:-http://127.0.0.1:8787}/$1" -H "Content-Type: $2" -d "$3"; }
put 'harbour/dawn.svg?user=u1&caption=Ferries+at+dawn' image/svg+xml '<svg/>'
put 'harbour/notes.txt?user=u1' text/plain 'High tide at six.'
put 'r%C3%A9sum%C3%A9.txt?user=u2&caption=Ten+years+on+ferries' text/plain 'Deckhand, then mate.'
