// brokers.js - The brokers, and which is the controller.

import { html, show, svg } from "./dom.js";
import { byteRate, bytes, duration, number } from "./format.js";
import { badge, faint, heading, name, table } from "./parts.js";

const STATES = {
  up: ["good", "up"],
  kafka: ["info", "runs Kafka"],
  silent: ["warning", "not answering"],
  down: ["critical", "down"],
};

function disk({ disk_total_bytes: total, disk_free_bytes: free }) {
  if (!total) return "–";
  const used = 100 * (1 - free / total);
  const tone = used >= 95 ? "critical" : used >= 85 ? "warning" : "info";
  return [
    svg(
      "svg",
      { class: `meter ${tone}`, role: "img", "aria-label": `${used.toFixed(0)}% used` },
      svg("rect", { class: "track", width: "100%", height: "100%" }),
      svg("rect", { width: `${used.toFixed(1)}%`, height: "100%" }),
    ),
    `${bytes(free)} free`,
  ];
}

function replicas({ replicas: all, replicas_in_sync: inSync }) {
  if (inSync === all) return number(all);
  return [html("span", { class: "trouble" }, number(inSync)), faint(` of ${number(all)}`)];
}

export function showBrokers({ brokers, controller }) {
  const identity = (broker) => [
    html("b", {}, `Broker ${broker.id}`),
    html("span", { title: broker.problem }, badge(...STATES[broker.state])),
    broker.id === controller && badge("info", "controller"),
  ];
  const address = (broker) => [
    broker.address ? name(broker.address) : "–",
    broker.rack && faint(" · ", name(broker.rack)),
  ];
  const uptime = (broker) => (broker.uptime_ms == null ? "–" : duration(broker.uptime_ms));
  const columns = [
    { title: "Broker", kind: "lead", cell: identity },
    { title: "Address", kind: "address", cell: address },
    { title: "Leads", kind: "number", cell: (broker) => number(broker.leaders) },
    { title: "In sync", kind: "number", cell: replicas },
    { title: "In", kind: "number", cell: (broker) => byteRate(broker.bytes_in_per_second) },
    { title: "Out", kind: "number", cell: (broker) => byteRate(broker.bytes_out_per_second) },
    { title: "Logs", kind: "number", cell: (broker) => bytes(broker.size_bytes) },
    { title: "Disk", kind: "number", cell: disk },
    { title: "Up for", kind: "number", cell: uptime },
  ];
  show(
    "brokers",
    heading("Brokers", controller == null ? "no controller is known" : ""),
    table("brokers", columns, brokers, { rowKind: (broker) => broker.state }),
  );
}
