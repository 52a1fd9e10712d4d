// Signs in, and shows the page that the address names.

import { call } from "./api.js";
import { knowledge } from "./knowledge.js";
import { approvals, audit, deadLetters } from "./lists.js";
import { overview } from "./overview.js";
import { people } from "./people.js";
import { button, card, field, h, report } from "./ui.js";

const PAGES = {
  overview: ["Overview", overview],
  people: ["People", people],
  knowledge: ["Knowledge", knowledge],
  approvals: ["Approvals", approvals],
  "dead-letters": ["Dead letters", deadLetters],
  audit: ["Audit log", audit],
};
const main = document.querySelector("main");

async function show(moved) {
  const address = location.hash;
  const name = Object.hasOwn(PAGES, address.slice(1)) ? address.slice(1) : "overview";
  const [title, build] = PAGES[name];
  document.title = `${title} · Menshen`;
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  const content = await build().catch((error) => {
    if (error.status === 401) location.reload();
    return card(
      "This page could not be loaded",
      h("p", {}, error.message),
      button("Try again", () => show(true)),
    );
  });
  if (address !== location.hash) return;
  main.replaceChildren(h("h1", {}, title), h("div", { class: "page" }, content));
  if (moved) main.focus({ preventScroll: true });
}

function enter() {
  document.querySelector("header").hidden = false;
  document
    .querySelector("nav")
    .append(...Object.entries(PAGES).map(([name, [title]]) => h("a", { href: `#${name}` }, title)));
  document.querySelector("#skip").onclick = () => main.focus();
  document.querySelector("#sign-out").onclick = () =>
    call("DELETE", "session").then(() => location.reload(), report);
  addEventListener("hashchange", () => show(true));
  return show(false);
}

function signIn() {
  const token = h("input", {
    id: "token",
    type: "password",
    required: true,
    autocomplete: "current-password",
  });
  const onsubmit = () => call("POST", "session", { token: token.value }).then(enter);
  const hint = isSecureContext
    ? "It is MENSHEN_ADMIN_TOKEN, or else the file admin-token in the data folder."
    : "Signing in needs HTTPS, or the address localhost.";
  const submit = h("button", { class: "primary", disabled: !isSecureContext }, "Sign in");
  const logo = h("img", { src: "/console/icon.svg", alt: "", width: 40, height: 40 });
  main.replaceChildren(
    h(
      "form",
      { class: "card sign-in", onsubmit },
      logo,
      h("h1", {}, "Menshen"),
      field("Admin token", token),
      h("p", { class: "error", role: "alert" }),
      submit,
      h("p", { class: "hint" }, hint),
    ),
  );
  token.focus();
}

call("GET", "session").then(enter, signIn);
