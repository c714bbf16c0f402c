// The app before its move: facts about a file are its R2 metadata, and all captions are in one index object.
export default {
  async fetch(request, env) {
    const { pathname, searchParams: asked } = new URL(request.url);
    const path = decodeURIComponent(pathname.slice(1));
    if (request.method !== "PUT") {
      const file = await env.FILES.get(`files/${path}`);
      return file ? new Response(file.body) : new Response("No such file", { status: 404 });
    }
    await env.FILES.put(`files/${path}`, request.body, {
      httpMetadata: request.headers,
      customMetadata: { uploadedBy: asked.get("user"), uploadedAt: new Date().toISOString() },
    });
    const index = (await (await env.FILES.get("index.json"))?.json()) ?? { version: 1, captions: {} };
    index.captions[path] = { text: asked.get("caption"), by: asked.get("user") };
    await env.FILES.put("index.json", JSON.stringify(index));
    return new Response(null, { status: 201 });
  },
};
