// partitions.js - Each partition's leader, ISR and OSR, and every replica's LEO against the HW.

import { html, show, svg } from "./dom.js";
import { bytes, number, roughly } from "./format.js";
import { badge, button, faint, heading, note, pager, partitionName, table } from "./parts.js";

const HW_AT_PERCENT = 84;
const STATES = {
  offline: ["critical", "offline"],
  below_minimum: ["critical", "below minimum"],
  under_replicated: ["warning", "under-replicated"],
};

// The distance from the HW is logarithmic: ten records behind would not show in a log of millions.
function barPercent(endOffset, { high_watermark: hw, start_offset: start }) {
  const span = Math.max(hw - (start ?? 0), 1);
  const share = (records, of) => Math.min(1, Math.log1p(records) / Math.log1p(of));
  if (endOffset >= hw) {
    return HW_AT_PERCENT + (100 - HW_AT_PERCENT) * share(endOffset - hw, Math.max(span, 1e4));
  }
  return Math.max(1, HW_AT_PERCENT * (1 - share(hw - endOffset, span)));
}

function distance(endOffset, hw) {
  if (endOffset == null || hw == null || endOffset === hw) return "";
  return `${endOffset > hw ? "+" : "−"}${roughly(Math.abs(endOffset - hw))}`;
}

function lane(replica, partition) {
  const { broker, end_offset: end } = replica;
  const hw = partition.high_watermark;
  const inSync = partition.isr.includes(broker);
  const role = broker === partition.leader ? "leader" : inSync ? "follower" : "behind";
  const width = end != null && hw != null ? barPercent(end, partition) : 0;
  const across = { y: "28%", height: "44%", rx: 2 };
  const mark = { x1: `${HW_AT_PERCENT}%`, x2: `${HW_AT_PERCENT}%`, y1: 0, y2: "100%" };

  return html(
    "div",
    { class: `lane ${replica.online ? role : "lost"}` },
    html("span", { class: "faint" }, broker),
    svg(
      "svg",
      { "aria-hidden": "true" },
      svg("rect", { class: "track", width: `${HW_AT_PERCENT}%`, ...across }),
      svg("rect", { class: "bar", width: `${width.toFixed(1)}%`, ...across }),
      hw != null && svg("line", mark),
    ),
    html(
      "span",
      {},
      (end != null || replica.online) && html("span", { class: "end" }, number(end)),
      html("span", { class: "distance" }, replica.online ? distance(end, hw) : "offline"),
    ),
  );
}

const ids = (list, tone) =>
  list.length === 0 ? faint("–") : list.map((id) => html("span", { class: `id ${tone}` }, id));

const COLUMNS = [
  {
    title: "Partition",
    kind: "lead",
    cell: (p) => [
      partitionName(p),
      STATES[p.state] && badge(...STATES[p.state]),
      p.leader != null && p.high_watermark == null && badge("plain", "no word from leader"),
    ],
  },
  { title: "Leader", cell: (p) => ids(p.leader == null ? [] : [p.leader], "info") },
  { title: "ISR", kind: "ids", cell: (p) => ids(p.isr, "plain") },
  { title: "OSR", kind: "ids", cell: (p) => ids(p.osr, "warning") },
  { title: "HW", kind: "number", cell: (p) => number(p.high_watermark) },
  { title: "LEO against the HW", kind: "lanes", cell: (p) => p.replicas.map((r) => lane(r, p)) },
  { title: "Size", kind: "number", cell: (p) => bytes(p.size_bytes) },
];

export function showPartitions(list, view) {
  const choice = (value, label) =>
    button("unhealthy", value, { "aria-pressed": String(view.unhealthy === value) }, label);
  const filter = html("div", { class: "choice" }, choice(false, "All"), choice(true, "Unhealthy"));
  const none = view.search
    ? "No partition matches."
    : view.unhealthy
      ? "Every partition is healthy."
      : "There are no topics yet.";

  show(
    "partitions",
    heading("Partitions", "the unhealthy first", filter, pager("partitionsFrom", list)),
    list.matched === 0 ? note(none) : table("partitions", COLUMNS, list.items),
  );
}
