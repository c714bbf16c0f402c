// The old version keeps each note as an object.
export default {
  async fetch(request, env) {
    const key = `notes${new URL(request.url).pathname}.json`;
    if (request.method === "PUT") {
      await env.BUCKET.put(key, JSON.stringify({ text: await request.text(), savedAt: new Date().toISOString() }));
    } else if (request.method === "DELETE") {
      await env.BUCKET.delete(key);
    } else {
      const note = await (await env.BUCKET.get(key))?.json();
      return note ? new Response(note.text) : new Response("No such note", { status: 404 });
    }
    return new Response(null, { status: 204 });
  },
};
