// The parts that pages are built from. Text only ever becomes a text node, so no one's words can become markup.

import { get } from "./api.js";

const PAGE = 50;
const SVG = new Set(["svg", "rect", "title", "g"]);

export function h(tag, attributes = {}, ...children) {
  const node = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), guarded(value));
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false && child !== ""));
  return node;
}

// Every failure is shown, and a second press does nothing while the first is under way.
function guarded(handler) {
  let busy = false;
  return async (event) => {
    if (event.type === "submit") event.preventDefault();
    if (busy) return;
    busy = true;
    await Promise.resolve()
      .then(() => handler(event))
      .catch(report);
    busy = false;
  };
}

export function report(error) {
  if (error.status === 401 && !document.querySelector("#token")) location.reload();
  else notify(error.message, true);
}

let fading;

export function notify(text, failed = false) {
  // An open dialog hides the rest of the page from screen readers, and from the eye.
  const notice =
    document.querySelector("dialog[open] [role=alert], .sign-in [role=alert]") ??
    document.querySelector("#notice");
  notice.textContent = text.replaceAll("`", "");
  notice.classList.toggle("failed", failed);
  clearTimeout(fading);
  if (notice.id) fading = setTimeout(() => (notice.textContent = ""), failed ? 15000 : 4000);
}

export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label);

export const field = (label, control) => h("label", {}, h("span", {}, label), control);

export const select = (name, options, chosen) =>
  h(
    "select",
    { name },
    Object.entries(options).map(([value, label]) =>
      h("option", { value, selected: value === chosen }, label),
    ),
  );

export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

export const code = (text) => h("code", {}, text);

export const empty = (text) => h("p", { class: "empty" }, text);

export const number = (value) => value.toLocaleString("en");

export const time = (iso) =>
  iso &&
  h(
    "time",
    { datetime: iso },
    new Date(iso).toLocaleString("en", { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" }),
  );

export const values = (form) => Object.fromEntries(new FormData(form));

export const card = (title, ...children) =>
  h("section", { class: "card" }, title && h("h2", {}, title), children);

export const block = (...children) => h("pre", { tabindex: 0 }, children);

export function table(columns, items) {
  const head = Object.keys(columns).map((name) =>
    h("th", { scope: "col" }, name || h("span", { class: "unseen" }, "Actions")),
  );
  return h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, rows(columns, items)));
}

const rows = (columns, items) =>
  items.map((item) =>
    h(
      "tr",
      {},
      Object.entries(columns).map(([name, cell]) => h("td", { "data-label": name }, cell(item))),
    ),
  );

// One of the API's lists, a page at a time. `load` starts it afresh.
export function pagedTable(path, columns, whenEmpty) {
  const node = h("div");
  let latest;

  // A filtered page may come short, with more behind it.
  async function page(fields, next) {
    const items = [];
    do {
      const answer = await get(path, { ...fields, cursor: next, limit: PAGE - items.length });
      items.push(...answer.items);
      next = answer.next;
    } while (next && items.length < PAGE && fields === node.fields);
    return { items, next };
  }

  node.load = async (fields = node.fields ?? {}) => {
    const mine = (latest = {});
    let { items, next } = await page((node.fields = fields));
    if (mine !== latest) return; // A later search has overtaken this one.
    const shown = table(columns, items);
    const more = button("Show more", async () => {
      ({ items, next } = await page(fields, next));
      shown.tBodies[0].append(...rows(columns, items));
      if (!next) keepingFocus(node, () => more.remove());
    });
    keepingFocus(node, () => node.replaceChildren(items.length ? shown : empty(whenEmpty), next ? more : ""));
  };
  return node;
}

// If the focused control goes, the keyboard's place stays nearby, and does not fall back to the top.
function keepingFocus(node, change) {
  const within = node.contains(document.activeElement);
  change();
  if (within && !node.contains(document.activeElement)) {
    node.tabIndex = -1;
    node.focus({ preventScroll: true });
  }
}

export function filters(list, ...controls) {
  const form = h(
    "form",
    { class: "filters", role: "search", onsubmit: () => list.load(values(form)) },
    controls,
  );
  let typing;
  form.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => list.load(values(form)).catch(report), 200);
  });
  return form;
}

// Resolves with whether `act`, which is given the form's values, succeeded. Escape cancels.
export function dialog(title, content, label, act, tone = "primary") {
  const onsubmit = async () => {
    await act(values(form));
    box.close("done");
  };
  const actions = h(
    "div",
    { class: "actions" },
    button("Cancel", () => box.close(), { autofocus: !label || tone === "danger" }),
    act && h("button", { class: tone }, label),
  );
  const form = h(
    "form",
    { onsubmit },
    h("h2", {}, title),
    content,
    h("p", { class: "error", role: "alert" }),
    actions,
  );
  const box = document.body.appendChild(h("dialog", { "aria-label": title }, form));
  box.showModal();
  return new Promise((resolve) =>
    box.addEventListener("close", () => resolve((box.remove(), box.returnValue === "done"))),
  );
}
