// Building blocks. Text from logs only ever becomes a text node, so it cannot become markup.
"use strict";

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else if (value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(2).filter((child) => child || child === 0));
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const note = (...children) => html("p", { class: "note" }, children);
const button = (text, onclick, attributes = {}) => html("button", { type: "button", onclick, ...attributes }, text);

const distinct = (values) => [...new Set(values)];
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

const whole = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;
const stamp = (seconds) => new Date(1000 * seconds).toISOString().slice(0, 16).replace("T", " ");
const day = (seconds) => stamp(seconds).slice(0, 10);

/** Gives the items by key, in a Map. Keys and items keep their order. */
function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** Gives a test of whether a text has every word of a filter, in any case. */
function matcher(filter) {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}

function figure(value) {
  return value >= 999.5 ? whole(Math.round(value)) : value.toPrecision(3);
}

function change(ratio) {
  if (ratio >= 3) return `${ratio.toFixed(1)}×`;
  return `${ratio < 0.9995 ? "−" : "+"}${Math.abs(100 * (ratio - 1)).toFixed(1)}%`;
}

/** Gives the class that colours a ratio of times. */
function tone(ratio) {
  if (ratio > 1.05) return "slow";
  return ratio && ratio < 0.95 ? "fast" : "";
}
