"use strict";
// Draws the lists of changes/index.html, a page of rows at a time. Users' text enters the page only as text nodes.

const PAGE_ROWS = 25;
const MOST_CLASSES = 5000;
const MOST_VALUES = 100; // of another column, for each to be a slice
const LONGEST_VALUE = 100;
const SHORT_FIELD = 40; // characters; a longer one gets a line of its own
const HIDDEN = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]/g;
// Words, but single characters in scripts that put no spaces between words.
const TOKEN = /(?:(?![\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff])[\p{L}\p{M}\p{N}_])+|\s+|.\p{M}*/gsu;

const count = (number) => number.toLocaleString("en");
const isolated = (text) => `\u2068${printable(text)}\u2069`;

function printable(text) {
  return text.replace(HIDDEN, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// For each token, whether it is part of the longest sequence that the other text has too.
function sharedTokens(ours, theirs) {
  const lengths = Array.from({ length: ours.length + 1 }, () => new Uint16Array(theirs.length + 1));
  for (let i = ours.length - 1; i >= 0; i--) {
    for (let j = theirs.length - 1; j >= 0; j--) {
      lengths[i][j] = ours[i] === theirs[j] ? lengths[i + 1][j + 1] + 1 : Math.max(lengths[i + 1][j], lengths[i][j + 1]);
    }
  }
  const shared = [ours.map(() => false), theirs.map(() => false)];
  for (let i = 0, j = 0; i < ours.length && j < theirs.length; ) {
    if (ours[i] === theirs[j]) shared[0][i++] = shared[1][j++] = true;
    else if (lengths[i + 1][j] >= lengths[i][j + 1]) i++;
    else j++;
  }
  return shared;
}

function markDifferences(before, after) {
  const sides = [before, after].map((text) => printable(text).match(TOKEN) ?? []);
  const shared = sharedTokens(...sides);
  return sides.map((tokens, side) => {
    const nodes = [];
    tokens.forEach((token, place) => {
      const isShared = shared[side][place];
      if (isShared !== shared[side][place - 1]) nodes.push(element(isShared ? "span" : ["del", "ins"][side], {}));
      nodes.at(-1).textContent += token;
    });
    return nodes;
  });
}

// Three digits of each score, unless those would look equal.
function formatScores(...scores) {
  const short = scores.map((score) => (Math.abs(score) < 100 ? Number(score.toPrecision(3)) : Math.round(score)));
  return (short[0] === short[1] ? scores : short).join(" → ");
}

function field(name, text, nodes = [printable(text)]) {
  const isLong = text.length > SHORT_FIELD || text.includes("\n");
  const content = text ? nodes : [element("i", { className: "muted" }, "(empty)")];
  const parts = [element("dt", {}, element("bdi", {}, printable(name))), element("dd", {}, ...content)];
  return element("div", { className: isLong ? "long" : "" }, ...parts);
}

function drawRow(list, row, picture) {
  const { id, baseline, value, baseline_answer: before, answer: after } = list.own;
  const title = element("p", {}, element("bdi", { className: "id" }, printable(id[row])));
  if (value) {
    const scores = (baseline ? [baseline, value] : [value]).map((column) => Number(column[row]));
    const often = `right in ${Math.round(scores[0] * list.answers)} of ${list.answers}`;
    const className = row < list.blamed ? "fall" : "rise";
    title.append(" ", element("span", { className }, list.answers > 1 ? often : formatScores(...scores)));
  }
  const marked = {};
  if (before && after) [marked.baseline_answer, marked.answer] = markDifferences(before[row], after[row]);
  const own = Object.entries(list.titles)
    .filter(([key]) => list.own[key] && (list.own[key][row] || !key.endsWith("reason")))
    .map(([key, name]) => field(name, list.own[key][row], marked[key]));
  const cells = list.columns.map(([name, column]) => field(name, column[row]));
  const drawn = picture ? [picture.content.cloneNode(true)] : [];
  const fields = [element("dl", {}, ...own), element("dl", { className: "cells" }, ...cells)];
  return element("div", { className: "changed-row" }, title, ...drawn, ...fields);
}

// A choice is a name, and the rows that it keeps. The commonest value comes first.
function choicesByValue(column, most, nameOf) {
  const rowsOf = new Map();
  for (const [row, value] of column.entries()) {
    if (!rowsOf.has(value)) rowsOf.set(value, []);
    rowsOf.get(value).push(row);
    if (rowsOf.size > most || value.length > LONGEST_VALUE) return [];
  }
  const choices = [...rowsOf].map(([value, rows]) => [nameOf(isolated(value || "(empty)")), rows]);
  return choices.sort((a, b) => b[1].length - a[1].length);
}

function classesOf(list) {
  const byTruth = list.truth_is_class ? choicesByValue(list.own.truth, MOST_CLASSES, (name) => name) : [];
  return [["", byTruth.length ? byTruth : list.classes.map(([name, rows]) => [isolated(name), rows])]];
}

function slicesOf(list) {
  const columns = [...list.columns];
  if (!list.truth_is_class && list.own.truth) columns.push(["truth", list.own.truth]);
  if (list.own.answer) columns.push(["answer", list.own.answer]);
  const byColumn = columns.map(([name, column]) => {
    const choices = choicesByValue(column, MOST_VALUES, (value) => `${isolated(name)} = ${value}`);
    return [printable(name), choices.length < column.length ? choices : []];
  });
  const named = list.slices.map(([name, rows]) => [name.split(/( = | and )/).map(isolated).join(""), rows]);
  return [["Named in the report", named], ...byColumn];
}

function directionsOf(list) {
  const rows = [...list.own.id.keys()];
  const choices = [["got worse", rows.slice(0, list.blamed)], ["got better", rows.slice(list.blamed)]];
  return [["", choices.every(([, own]) => own.length) ? choices : []]];
}

// Null where there is nothing to choose from.
function menu(title, groups) {
  const select = element("select", { name: title.toLowerCase() }, new Option("all"));
  const rowsByOption = [null];
  for (const [label, choices] of groups.filter(([, choices]) => choices.length)) {
    const parent = label ? select.appendChild(element("optgroup", { label })) : select;
    for (const [name, rows] of choices) {
      parent.append(new Option(`${name} (${count(rows.length)})`));
      rowsByOption.push(rows);
    }
  }
  const chosen = () => rowsByOption[select.selectedIndex];
  return rowsByOption.length > 1 ? { node: element("label", {}, title, select), chosen } : null;
}

// An id that is the whole query comes before those that only hold it.
function matching(ids, query, choices) {
  let rows = [...ids.keys()];
  for (const choice of choices.filter(Boolean)) {
    const kept = new Set(choice);
    rows = rows.filter((row) => kept.has(row));
  }
  rows = rows.filter((row) => ids[row].includes(query));
  return [...rows.filter((row) => ids[row] === query), ...rows.filter((row) => ids[row] !== query)];
}

function pager(turnTo) {
  const number = element("input", { type: "number", name: "page", min: 1, onchange: () => turnTo(number.valueAsNumber) });
  const [previous, next] = ["Previous", "Next"].map((name) => element("button", { type: "button" }, name));
  const total = element("span", {});
  const node = element("div", { className: "pager" }, previous, element("label", {}, "Page", number, total), next);
  function show(page, pages) {
    Object.assign(number, { value: page, max: pages });
    Object.assign(previous, { disabled: page === 1, onclick: () => turnTo(page - 1) });
    Object.assign(next, { disabled: page === pages, onclick: () => turnTo(page + 1) });
    total.textContent = `of ${count(pages)}`;
    node.hidden = pages === 1;
  }
  return { node, show };
}

function start(section) {
  const list = JSON.parse(section.querySelector("script").textContent);
  const pictures = section.querySelectorAll("template");
  const ids = list.own.id.map((id) => id.toLowerCase());
  const search = element("input", { type: "search", name: "id", autocapitalize: "off", spellcheck: false });
  const groups = { Class: classesOf(list), Slice: slicesOf(list), Change: directionsOf(list) };
  const menus = Object.entries(groups).map((entry) => menu(...entry)).filter(Boolean);
  const controls = [element("label", {}, "Find an id", search), ...menus.map(({ node }) => node)];
  const filters = element("div", { className: "filters", oninput: narrow }, ...controls);
  const status = element("p", { className: "status", role: "status" });
  const shown = element("div", {});
  const pages = pager((page) => {
    draw(page);
    if (filters.getBoundingClientRect().top < 0) filters.scrollIntoView();
  });
  let rows = [];

  function narrow() {
    rows = matching(ids, search.value.trim().toLowerCase(), menus.map(({ chosen }) => chosen()));
    draw(1);
  }

  function draw(wanted) {
    const last = Math.max(1, Math.ceil(rows.length / PAGE_ROWS));
    const page = Math.min(Math.max(Math.floor(wanted) || 1, 1), last);
    const first = (page - 1) * PAGE_ROWS;
    const own = rows.slice(first, first + PAGE_ROWS);
    const among = rows.length < ids.length ? ` that match, among ${count(ids.length)}` : "";
    status.textContent = own.length
      ? `Rows ${count(first + 1)} to ${count(first + own.length)} of ${count(rows.length)}${among}`
      : `None of the ${count(ids.length)} rows in this list matches`;
    shown.replaceChildren(...own.map((row) => drawRow(list, row, pictures[row])));
    pages.show(page, last);
  }

  section.querySelector(".rows-here").replaceChildren(filters, status, shown, pages.node);
  narrow();
}

// A list is read when it is first opened, so that many of them cost no more than one.
for (const section of document.querySelectorAll(".listing")) {
  const isLinked = location.hash === `#${encodeURI(section.id)}`;
  if (section.open || isLinked) {
    section.open = true;
    start(section);
    if (isLinked) section.scrollIntoView();
  } else {
    section.addEventListener("toggle", () => start(section), { once: true });
  }
}
