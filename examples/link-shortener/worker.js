// The app before its move: each link is a KV key, with its owner and tags in the key's metadata.
export default {
  async fetch(request, env) {
    const key = `link:${new URL(request.url).pathname.slice(1)}`;
    if (request.method === "PUT") {
      const { url, title, user, tags = [], seconds } = await request.json();
      await env.LINKS.put(key, JSON.stringify({ url, title, createdAt: Date.now() }), {
        metadata: { user, tags: tags.join(", ") },
        expirationTtl: seconds,
      });
      return new Response(null, { status: 201 });
    }
    const link = await env.LINKS.get(key, "json");
    return link ? Response.redirect(link.url) : new Response("No such link", { status: 404 });
  },
};
