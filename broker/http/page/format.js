// format.js - Numbers, sizes and times as people read them. An unknown value is a dash.

const UNKNOWN = "–";
const exact = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const number = (n) => (n == null ? UNKNOWN : exact.format(n));
export const roughly = (n) => (n == null ? UNKNOWN : compact.format(n < 1 ? n.toFixed(1) : n));
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const clock = (ms) => new Date(ms).toLocaleTimeString([], { hourCycle: "h23" });

export function bytes(n) {
  if (n == null) return UNKNOWN;
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  let unit = 0;
  for (; n >= 999.5 && unit < units.length - 1; unit++) n /= 1000;
  return `${rounded.format(unit === 0 ? Math.round(n) : n)} ${units[unit]}`;
}

export const byteRate = (n) => (n == null ? UNKNOWN : `${bytes(n)}/s`);

export function duration(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 2 * 86400) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} days`;
}

// Spells out the characters that would hide themselves, or reorder the text around them.
export function visible(text) {
  const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, escape);
}
