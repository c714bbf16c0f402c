// Searches and filters the index. Only the rows in view are drawn, and a server's text only ever becomes a text node.
"use strict";

const STEP = 100;
const [form, found, body, more] = ["search", "found", "rows", "more"].map((id) => document.getElementById(id));
const files = new Array(Number(form.dataset.files)).fill(null);
let matches = [];

// Each file in index/ calls this.
function addServers(number, rows) {
  files[number] = rows.map(([url, page, names, status, tone, flags, uptime, latency]) => (
    { url, page, names, status, tone, flags, uptime, latency, text: `${url} ${names}`.toLowerCase() }
  ));
  if (files[0]) search();
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function row(server) {
  const link = Object.assign(element("a", "", server.url), { href: server.page });
  const labels = server.flags.flatMap(([flag, tone]) => [" ", element("span", `label ${tone}`, flag)]);
  return element("tr", "",
    element("td", "wide", link, element("small", "", server.names)),
    element("td", "", element("span", `status whole ${server.tone}`, server.status), ...labels),
    element("td", "number", server.uptime),
    element("td", "number", server.latency),
  );
}

function showMore() {
  const rows = matches.slice(body.rows.length, body.rows.length + STEP).map(row);
  body.append(...rows);
  more.hidden = body.rows.length === matches.length;
  return rows[0];
}

function search() {
  const words = form.q.value.toLowerCase().split(/\s+/), show = form.show.value;
  const isShown = (server) => !show || server.tone === show || server.flags.some(([flag]) => flag === show);
  matches = files.flatMap((servers) => (servers ?? []).filter(
    (server) => isShown(server) && words.every((word) => server.text.includes(word)),
  ));
  const count = `${matches.length.toLocaleString("en")} server${matches.length === 1 ? "" : "s"}`;
  found.textContent = files.includes(null) ? `${count} so far…` : matches.length ? count : "No server matches.";
  body.replaceChildren();
  showMore();
}

// The address keeps the search, for the back button and for links.
for (const [name, value] of new URLSearchParams(location.hash.slice(1))) {
  if (name === "q" || name === "show") form[name].value = value;
}
form.addEventListener("input", () => {
  history.replaceState(null, "", `#${new URLSearchParams(new FormData(form))}`);
  search();
});
form.addEventListener("submit", (event) => event.preventDefault());
more.firstElementChild.addEventListener("click", () => showMore().querySelector("a").focus());
form.hidden = false;
files.forEach((_, number) => {
  document.head.append(Object.assign(document.createElement("script"), { src: `index/${number}.js` }));
});
