// throughput.js - What clients have written and read over the last minutes.

import { html, show, svg } from "./dom.js";
import { byteRate, clock, duration, roughly } from "./format.js";
import { faint, heading } from "./parts.js";

const HEIGHT = 100;
const CHARTS = [
  { key: "bytes_in", title: "Written", format: byteRate },
  { key: "bytes_out", title: "Read", format: byteRate },
  { key: "records_in", title: "Records written", format: (n) => `${roughly(n)}/s` },
];

// The next round number.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 1.5, 2, 3, 4, 6, 8, 10].map((step) => step * power).find((top) => top >= value);
}

function chart({ key, title, format }, { step_ms: stepMs, end_ms: endMs, [key]: rates }) {
  const last = rates.length - 1;
  const top = roundUp(Math.max(...rates));
  const points = rates.flatMap((rate, x) => (rate == null ? [] : [{ x, rate }]));
  const line = points.map(({ x, rate }) => `${x},${(HEIGHT * (1 - rate / top)).toFixed(1)}`);
  const foot = (point) => `${point?.x ?? 0},${HEIGHT}`;
  const area = [foot(points[0]), ...line, foot(points.at(-1))];
  const reading = ({ x, rate }) =>
    svg(
      "rect",
      { class: "reading", x: x - 0.5, width: 1, height: HEIGHT },
      svg("title", {}, `${clock(endMs - (last - x) * stepMs)}  ${format(rate)}`),
    );
  const rule = (y) => svg("line", { x1: 0, x2: last, y1: y, y2: y });

  return html(
    "figure",
    { class: key },
    html("figcaption", {}, title, html("b", {}, format(points.at(-1)?.rate))),
    html("span", { class: "scale" }, format(top)),
    svg(
      "svg",
      { viewBox: `0 0 ${last} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" },
      [0, HEIGHT / 2, HEIGHT].map(rule),
      svg("polygon", { points: area.join(" ") }),
      svg("polyline", { points: line.join(" ") }),
      points.map(reading),
    ),
    html("div", { class: "axis" }, faint(`${duration(rates.length * stepMs)} ago`), faint("now")),
  );
}

export function showThroughput({ throughput }) {
  const charts = CHARTS.map((each) => chart(each, throughput));
  show("throughput", heading("Throughput", "of clients"), html("div", { class: "charts" }, charts));
}
