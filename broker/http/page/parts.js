// parts.js - The pieces that several sections share.

import { html } from "./dom.js";
import { duration, number, visible } from "./format.js";

const NAME_MAX = 260;

// A name that a client chose.
export function name(text) {
  if (!text) return html("span", { class: "faint" }, "(empty)");
  const shown = text.length > NAME_MAX ? `${text.slice(0, NAME_MAX)}…` : text;
  return html("bdi", { class: "name" }, visible(shown));
}

// `tone` is good, warning, critical, info or plain.
export const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);

export const faint = (...text) => html("span", { class: "faint" }, text);

export function ago(timeMs, nowMs) {
  const time = new Date(timeMs);
  const attributes = { datetime: time.toISOString(), title: time.toLocaleString() };
  return html("time", attributes, `${duration(nowMs - timeMs)} ago`);
}

// A click sets one member of the view; see page.js.
export function button(member, value, attributes, ...children) {
  const data = { type: "button", "data-member": member, "data-value": JSON.stringify(value) };
  return html("button", { ...data, ...attributes }, children);
}

export function heading(title, note, ...controls) {
  return html("div", { class: "heading" }, html("h2", {}, title), faint(note), controls);
}

// `list` is an answer of the API.
export function pager(member, list) {
  if (list.matched <= list.limit && list.offset === 0) return null;
  const [first, end] = [list.offset, list.offset + list.items.length];
  const back = { "aria-label": "Previous page", disabled: first === 0 };
  const forward = { "aria-label": "Next page", disabled: end >= list.matched };
  return html(
    "nav",
    { class: "pager" },
    faint(`${number(first + 1)}–${number(end)} of ${number(list.matched)}`),
    button(member, Math.max(0, first - list.limit), back, "‹"),
    button(member, end, forward, "›"),
  );
}

// Each column is {title, cell, kind}. A narrow screen shows the titles beside the values.
export function table(kind, columns, items, { rowKind = () => null, detail = () => null } = {}) {
  const head = (column) => html("th", { scope: "col", class: column.kind }, column.title);
  const cell = (column, item) =>
    html("td", { class: column.kind, "data-title": column.title }, column.cell(item));
  const rows = (item) => {
    const more = detail(item);
    const cells = columns.map((column) => cell(column, item));
    return [
      html("tr", { class: rowKind(item) }, cells),
      more && html("tr", { class: "detail" }, html("td", { colspan: columns.length }, more)),
    ];
  };
  return html(
    "table",
    { class: kind },
    html("thead", {}, html("tr", {}, columns.map(head))),
    html("tbody", {}, items.map(rows)),
  );
}

// A member's id ends in a UUID, of which the start is enough to tell it from the others.
export function abridged(text) {
  const shown = text.replace(/(-[0-9a-f]{8})(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, "$1…");
  return html("span", { title: shown !== text && text }, name(shown));
}

export function partitionName({ topic, partition }) {
  return html("span", {}, name(topic), html("span", { class: "index" }, `-${partition}`));
}

export const note = (text) => html("p", { class: "note" }, text);
