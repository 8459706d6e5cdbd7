// page.js - Keeps what the reader has chosen, and asks the API for just that, again and again.

import { showAlerts, verdict } from "./alerts.js";
import { showBrokers } from "./brokers.js";
import { show } from "./dom.js";
import { clock } from "./format.js";
import { showGroups } from "./groups.js";
import { showPartitions } from "./partitions.js";
import { name } from "./parts.js";
import { showThroughput } from "./throughput.js";

const REFRESH_MS = 2000;
const TYPING_MS = 120;
const PATIENCE_MS = 8000;
const ROWS = 12;

const search = document.getElementById("search");
const outage = document.getElementById("outage");
const view = {
  search: "",
  unhealthy: false,
  allAlerts: false,
  group: null, // The key of the one that is open.
  partitionsFrom: 0,
  groupsFrom: 0,
  membersFrom: 0,
  offsetsFrom: 0,
};

// The pages that start again when a member of the view changes.
const RESETS = {
  search: ["partitionsFrom", "groupsFrom"],
  unhealthy: ["partitionsFrom"],
  group: ["membersFrom", "offsetsFrom"],
};

let timer;
let round = 0;
let updatedAtMs = null;

// Null for what is not there, such as a group that has been deleted.
async function get(path, query = "") {
  // Not relative to the page's own address, which may hold a password that fetch refuses.
  const url = new URL(`api/${path}?${query}`, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.ok) return response.json();
  if (response.status === 404 && path === "group") return null;
  throw new RangeError((await response.text()).trim());
}

function load() {
  const list = `search=${encodeURIComponent(view.search)}&limit=${ROWS}`;
  const pages = `members_offset=${view.membersFrom}&offset=${view.offsetsFrom}&limit=${ROWS}`;
  return Promise.all([
    get("cluster"),
    get("partitions", `${list}&offset=${view.partitionsFrom}&unhealthy=${view.unhealthy}`),
    get("groups", `${list}&offset=${view.groupsFrom}`),
    view.group == null ? null : get("group", `key=${encodeURIComponent(view.group)}&${pages}`),
  ]);
}

// A list can shrink under the page that is being read.
function rewind(member, list) {
  if (!list || list.items.length > 0 || list.offset === 0) return false;
  view[member] = 0;
  return true;
}

// Returns how long to wait for the next refresh.
function render([cluster, partitions, groups, opened]) {
  const rewound = [
    rewind("partitionsFrom", partitions),
    rewind("groupsFrom", groups),
    rewind("membersFrom", opened?.members),
    rewind("offsetsFrom", opened?.offsets),
  ];
  if (rewound.includes(true)) return 0;

  updatedAtMs = Date.now();
  outage.hidden = true;
  document.title = `${verdict(cluster).title} · Rookery`;
  const origin = ` · seen from broker ${cluster.broker} at ${clock(updatedAtMs)}`;
  show("source", "Cluster ", name(cluster.cluster_id), origin);
  showAlerts(cluster, view);
  showBrokers(cluster);
  showPartitions(partitions, view);
  showGroups(groups, opened, view, cluster.time_ms);
  showThroughput(cluster);
  return REFRESH_MS;
}

function reportOutage(error) {
  const cause = error instanceof RangeError ? `says: ${error.message}` : "does not answer";
  const age = updatedAtMs == null ? "" : ` What follows is from ${clock(updatedAtMs)}.`;
  outage.textContent = `This broker ${cause}. Trying again.${age}`;
  outage.hidden = false;
  document.title = "No answer · Rookery";
}

// A hidden tab asks for nothing, so that it costs the cluster nothing.
async function refresh() {
  const mine = ++round;
  if (document.hidden) {
    document.title = "Rookery";
    return;
  }
  const answers = await load().catch((error) => {
    if (mine === round) reportOutage(error);
  });
  if (mine !== round) return;
  refreshIn(REFRESH_MS);
  if (answers) refreshIn(render(answers));
}

function refreshIn(delayMs) {
  clearTimeout(timer);
  timer = setTimeout(refresh, delayMs);
}

function choose(member, value, delayMs = 0) {
  view[member] = value;
  for (const page of RESETS[member] ?? []) view[page] = 0;
  round++; // What is on its way answers an older question.
  refreshIn(delayMs);
}

function searchFromAddress() {
  search.value = new URLSearchParams(location.hash.slice(1)).get("search") ?? "";
  choose("search", search.value);
}

search.addEventListener("input", () => {
  const text = search.value.trim();
  history.replaceState(null, "", `#${text ? new URLSearchParams({ search: text }) : ""}`);
  choose("search", text, TYPING_MS);
});
document.addEventListener("click", ({ target }) => {
  const data = target.closest("button[data-member]")?.dataset;
  if (data) choose(data.member, JSON.parse(data.value));
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.focus();
});
document.addEventListener("visibilitychange", () => refreshIn(0));
window.addEventListener("hashchange", searchFromAddress);
searchFromAddress();
