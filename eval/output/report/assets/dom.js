"use strict";
// Building elements. A string always becomes a text node, so whatever a model wrote stays text.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

/** An HTML element. A function among the attributes is a listener; empty attributes and children are skipped. */
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function refill(element, ...children) {
  element.replaceChildren();
  return fill(element, {}, children);
}

/** `options` are pairs of a value and its text. */
function menu(id, label, options, chosen, choose) {
  const items = options.map(([value, text]) =>
    html("option", { value, selected: `${value}` === `${chosen ?? ""}` }, text),
  );
  return html("select", { id, "aria-label": label, change: (event) => choose(event.target.value) }, items);
}

const number = (value, digits = 0) =>
  value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits }).replace("-", "−");

/** A reward or a return, which may be of any scale. */
const amountOf = (value) => (Math.abs(value) >= 1 || !value ? number(value || 0, 1) : `${+value.toPrecision(3)}`.replace("-", "−"));

const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

/** Pairs of a name and a value, without those that have no value. */
const facts = (pairs) =>
  html(
    "ul",
    { class: "facts" },
    pairs.map(([name, value]) => value != null && html("li", {}, `${name} `, html("b", {}, value))),
  );
