// groups.js - The consumer groups, and the members and offsets of the one that is open.

import { html, show } from "./dom.js";
import { number, visible } from "./format.js";
import { abridged, ago, badge, button, faint, heading, name, note } from "./parts.js";
import { pager, partitionName, table } from "./parts.js";

const STATES = {
  Stable: ["good", "stable"],
  PreparingRebalance: ["warning", "rebalancing"],
  CompletingRebalance: ["warning", "rebalancing"],
  Empty: ["plain", "empty"],
};

const MEMBER_COLUMNS = [
  { title: "Member", kind: "lead", cell: (m) => name(m.instance_id ?? m.id) },
  { title: "Client", cell: (m) => name(m.client_id) },
  { title: "Host", kind: "address", cell: (m) => name(m.host) },
];

// Only consumers' assignments can be read. Kafka Connect's workers, for one, share out tasks.
const CONSUMER_COLUMNS = [
  ...MEMBER_COLUMNS,
  { title: "Partitions", kind: "number", cell: (m) => number(m.partitions) },
  { title: "Lag", kind: "number", cell: (m) => number(m.lag) },
];

const OFFSET_COLUMNS = [
  { title: "Partition", kind: "lead", cell: partitionName },
  { title: "Read by", cell: (o) => (o.member == null ? faint("nobody") : abridged(o.member)) },
  { title: "Committed", kind: "number", cell: (o) => number(o.committed) },
  { title: "HW", kind: "number", cell: (o) => number(o.high_watermark) },
  { title: "Lag", kind: "number", cell: (o) => number(o.lag) },
];

function details({ group, members, offsets }) {
  const consumes = (group.protocol_type ?? "consumer") === "consumer";
  const facts = [
    `Generation ${group.generation}`,
    !consumes && visible(group.protocol_type),
    group.protocol && visible(group.protocol),
    `coordinated by broker ${group.coordinator}`,
  ];
  const part = (title, member, list, columns) =>
    list.matched > 0 && [
      html("div", { class: "heading" }, html("h3", {}, title), pager(member, list)),
      table(title.toLowerCase(), columns, list.items),
    ];
  return [
    html("p", { class: "faint" }, facts.filter(Boolean).join(" · ")),
    part("Members", "membersFrom", members, consumes ? CONSUMER_COLUMNS : MEMBER_COLUMNS),
    part("Offsets", "offsetsFrom", offsets, OFFSET_COLUMNS),
  ];
}

export function showGroups(list, opened, view, nowMs) {
  const isOpen = (group) => group.key === opened?.group.key;
  const identity = (group) => [
    button(
      "group",
      isOpen(group) ? null : group.key,
      { class: "opener", "aria-expanded": String(isOpen(group)) },
      name(group.id),
    ),
    badge(...(STATES[group.state] ?? ["plain", group.state])),
  ];
  const rebalance = ({ rebalance: last }) =>
    last ? [ago(last.time_ms, nowMs), faint(" · ", abridged(last.reason))] : faint("–");
  const columns = [
    { title: "Group", kind: "lead", cell: identity },
    { title: "Members", kind: "number", cell: (group) => number(group.members) },
    { title: "Lag", kind: "number", cell: (group) => number(group.lag) },
    { title: "Last rebalance", kind: "reason", cell: rebalance },
  ];
  const detail = (group) => isOpen(group) && details(opened);

  show(
    "groups",
    heading("Groups", "by name", pager("groupsFrom", list)),
    list.matched === 0
      ? note(view.search ? "No group matches." : "There are no groups yet.")
      : table("groups", columns, list.items, { detail }),
    !list.complete &&
      note("Some may be missing: a coordinator is loading, silent, offline or Kafka."),
  );
}
