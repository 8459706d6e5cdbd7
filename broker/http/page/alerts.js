// alerts.js - The verdict at the top of the page, and what is wrong.

import { html, show } from "./dom.js";
import { count, number, visible } from "./format.js";
import { ago, badge, button } from "./parts.js";

const SHOWN_AT_FIRST = 5;

// Alerts follow the facts by a moment, and a broker that hangs has none until its session expires.
export function verdict({ alerts, brokers, totals }) {
  const inState = (state) => brokers.filter((broker) => broker.state === state).length;
  const partitions = (total, what) => total > 0 && `${count(total, "partition")} ${what}`;
  const critical = alerts.some((alert) => alert.severity === "critical");
  const findings = [
    inState("down") > 0 && `${count(inState("down"), "broker")} down`,
    inState("silent") > 0 && `${count(inState("silent"), "broker")} not answering`,
    partitions(totals.offline, "offline"),
    partitions(totals.below_minimum, "below minimum"),
    partitions(totals.under_replicated, "under-replicated"),
  ].filter(Boolean);

  if (critical || totals.offline + totals.below_minimum > 0) {
    return { tone: "critical", title: "Needs attention", findings };
  }
  if (alerts.length + findings.length > 0) return { tone: "warning", title: "Degraded", findings };
  return { tone: "good", title: "Healthy", findings: ["No alerts. All brokers are up."] };
}

function figure(total, noun, value = number(total)) {
  return html("div", {}, html("dt", {}, total === 1 ? noun : `${noun}s`), html("dd", {}, value));
}

function alertItem(alert, nowMs) {
  const kind = alert.kind.replace(/(?<!under)-/g, " ");
  return html(
    "li",
    {},
    html("span", { class: "kind", title: alert.severity }, badge(alert.severity, kind)),
    html("span", { class: "message" }, visible(alert.message)),
    ago(alert.since_ms, nowMs),
  );
}

export function showAlerts(cluster, view) {
  const { alerts, brokers, totals } = cluster;
  const { tone, title, findings } = verdict(cluster);
  const up = brokers.filter((broker) => ["up", "kafka"].includes(broker.state)).length;
  const shown = view.allAlerts ? alerts : alerts.slice(0, SHOWN_AT_FIRST);
  const toggle = view.allAlerts ? "Show fewer" : `Show all ${number(alerts.length)}`;

  const summary = html(
    "div",
    { class: "summary" },
    html("div", { class: "verdict" }, html("h2", {}, title), html("p", {}, findings.join(" · "))),
    html(
      "dl",
      {},
      figure(brokers.length, "broker", `${up}/${brokers.length}`),
      figure(totals.topics, "topic"),
      figure(totals.partitions, "partition"),
      figure(totals.groups, "group"),
    ),
  );
  const items = shown.map((alert) => alertItem(alert, cluster.time_ms));
  show(
    "alerts",
    html(
      "div",
      { class: `panel status ${tone}` },
      summary,
      items.length > 0 && html("ul", {}, items),
      alerts.length > SHOWN_AT_FIRST &&
        button("allAlerts", !view.allAlerts, { class: "more" }, toggle),
    ),
  );
}
