// Posts the buttons' forms as JSON, follows the run that they launch, and keeps an open page current.
"use strict";

const root = document.currentScript.dataset.root;
const parsed = text => new DOMParser().parseFromString(text, "text/html");
const pause = seconds => new Promise(done => setTimeout(done, 1000 * seconds));

async function request(url, fields) {
  const post = {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(fields)};
  const reply = await fetch(url, fields && post).catch(() => {
    throw new Error("Edgekeeper's server does not answer.");
  });
  if (reply.status === 401) throw new Error("The login has ended. Reload the page.");
  if (reply.ok) return reply;
  const text = await reply.text();
  const isJson = reply.headers.get("Content-Type") === "application/json";
  throw new Error(isJson ? JSON.parse(text).error : parsed(text).getElementById("cause")?.textContent ?? text);
}

const fetchPage = async (url, fields) => parsed(await (await request(url, fields)).text());

function complain(message) {
  const box = document.getElementById("problem");
  box.textContent = message;
  box.hidden = !message;
}

async function whileBusy(button, work) {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  complain("");
  try {
    await work();
  } catch (error) {
    complain(error.message);
    button.ariaBusy = null;
  }
}

// A button with `data-action` launches a job, and goes to the page that its form names, which shows the outcome.
document.addEventListener("submit", event => {
  const form = event.target, button = event.submitter, action = button?.dataset.action;
  if (!action) return;
  event.preventDefault();
  whileBusy(button, async () => {
    const reply = await request(`${root}actions/${action}`, [...new FormData(form, button)]);
    const next = new URL(button.dataset.then ?? form.dataset.then, location);
    next.searchParams.set("run", (await reply.json()).run_id);
    location.assign(next);
  });
});

document.addEventListener("click", ({target}) => {
  if (target.id === "select-all") {
    for (const box of target.form.querySelectorAll("[name=conflict]")) box.checked = target.checked;
  }
  if (!("reveal" in target.dataset)) return;
  const list = document.getElementById("listed"), own = target.closest("[data-difference]");
  const rows = own ? [own] : [...list.querySelectorAll("[data-difference]")];
  whileBusy(target, async () => {
    const page = await fetchPage(list.dataset.values, rows.map(row => ["difference", row.dataset.difference]));
    for (const shown of page.querySelectorAll("[data-difference]")) {
      const row = rows.find(each => each.dataset.difference === shown.dataset.difference);
      row.querySelector(".sides").replaceWith(shown.firstElementChild);
    }
    target.remove();
    rows[0].querySelector(".sides").focus({preventScroll: true});
  });
});

// Going back must not find a button still busy.
addEventListener("pageshow", event => event.persisted && location.reload());

const isInUse = main =>
  main.querySelector(":focus, input:checked, details[open], .revealed, [aria-busy]") ||
  [...main.querySelectorAll("input, textarea")].some(field => field.value !== field.defaultValue) ||
  !getSelection().isCollapsed;

async function refresh() {
  const main = document.querySelector("main");
  if (document.hidden || isInUse(main)) return;
  const page = await fetchPage(location.href);
  if (!isInUse(main)) main.replaceChildren(...page.querySelector("main").childNodes);
}

async function followRun(shown) {
  const fresh = (await fetchPage(`${root}outcome?run=${shown.dataset.running}`)).getElementById("outcome");
  if (fresh?.dataset.running) return shown.querySelector(".status").textContent = fresh.querySelector(".status").textContent;
  location.reload();
  await pause(60);
}

(async () => {
  const seconds = Number(document.querySelector("meta[name=refresh-seconds]")?.content);
  for (let running, failed = false; (running = document.querySelector("[data-running]")) || seconds; ) {
    await pause(running ? 0.7 : seconds);
    try {
      await (running ? followRun(running) : refresh());
      if (failed) complain("");
      failed = false;
    } catch (error) {
      complain(`This page may be out of date. ${error.message}`);
      failed = true;
    }
  }
})();
