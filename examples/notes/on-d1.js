// The new version keeps each note as a row.
export default {
  async fetch(request, env) {
    const id = new URL(request.url).pathname.slice(1);
    if (request.method === "PUT") {
      const save = "INSERT INTO notes VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET text = ?2, saved_at = ?3";
      await env.DB.prepare(save).bind(id, await request.text(), Date.now()).run();
    } else if (request.method === "DELETE") {
      await env.DB.prepare("DELETE FROM notes WHERE id = ?").bind(id).run();
    } else {
      const note = await env.DB.prepare("SELECT text FROM notes WHERE id = ?").bind(id).first();
      return note ? new Response(note.text) : new Response("No such note", { status: 404 });
    }
    return new Response(null, { status: 204 });
  },
};
