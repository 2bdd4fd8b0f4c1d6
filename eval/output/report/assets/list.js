// The episode list. Its filters and its page live in the address.

const PAGE_ROWS = 50;
const LIST_TAB = document.querySelector(".top nav a[href='#episodes']");
const HAS_LATENCY = ROWS.some((row) => row.latency_tics != null);
const HAS_CALLS = ROWS.some((row) => row.calls);

/** Choices of outcome that cover more than one cause: a label and a test. */
const GROUPS = new Map([["lost", ["Lost, for any cause", isLost]]]);
if (IS_SWEEP) {
  const won = (row) => row?.outcome === "won";
  GROUPS.set("worse", ["Lost where the baseline won", (row) => !row.trial && isLost(row) && won(rowOf(0, row))]);
  GROUPS.set("better", ["Won where the baseline lost", (row) => !row.trial && won(row) && isLost(rowOf(0, row))]);
}

const ORDERS = new Map([
  ["", ["In the order of tasks"]],
  ["shortest", ["Fewest rounds first", (row) => row.rounds ?? Infinity]],
  ["longest", ["Most rounds first", (row) => -(row.rounds ?? -Infinity)]],
  ["lowest", ["Lowest return first", (row) => row.score ?? Infinity]],
  ["highest", ["Highest return first", (row) => -(row.score ?? -Infinity)]],
]);

function matchingRows(query) {
  const words = (query.search ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const hasOutcome = GROUPS.get(query.outcome)?.[1] ?? ((row) => !query.outcome || row.outcome === query.outcome);
  const rows = ROWS.filter(
    (row) =>
      ["arm", "split", "task_type", "trial"].every((field) => !query[field] || `${row[field]}` === query[field]) &&
      hasOutcome(row) &&
      words.every((word) => `${taskName(row)} ${row.task}`.toLowerCase().includes(word)),
  );
  const key = ORDERS.get(query.order)?.[1];
  return key ? rows.sort((a, b) => key(a) - key(b)) : rows;
}

function listFilters(query, searched) {
  const choice = (field, label, options) =>
    menu(`filter-${field}`, label, options, query[field], (value) => {
      location.hash = address("episodes", { ...listQuery, [field]: value, page: null });
    });
  const byField = (field, label, text = String) => {
    const values = [...new Set(ROWS.map((row) => row[field]))].filter((value) => value != null);
    return (
      values.length > 1 && choice(field, label, [["", `All ${label}s`], ...values.map((value) => [value, text(value)])])
    );
  };
  const present = new Set([query.outcome, ...ROWS.map((row) => row.outcome)]);
  const outcomes = Object.entries(INDEX.outcomes).filter(([key]) => present.has(key));
  return html(
    "div",
    { class: "filters" },
    html("input", {
      type: "search",
      placeholder: "Search tasks",
      "aria-label": "Search tasks",
      value: query.search,
      input: searched,
    }),
    byField("arm", "arm", (arm) => INDEX.arms[arm]),
    byField("split", "split"),
    byField("task_type", "task type"),
    byField("trial", "trial", trialName),
    choice("outcome", "outcome", [
      ["", "All outcomes"],
      ...[...GROUPS].map(([key, [label]]) => [key, label]),
      ...outcomes.map(([key, { label }]) => [key, label]),
    ]),
    choice(
      "order",
      "order",
      [...ORDERS].map(([key, [label]]) => [key, label]),
    ),
  );
}

function listColumns(query) {
  const amount = (value, digits) => (value == null ? "–" : number(value, digits));
  const task = (row) => [
    row.block
      ? html("a", { id: `row-${row.block}`, href: episodeAddress(row, versus(query)) }, taskName(row))
      : taskName(row),
    taskDetails(row),
    html(
      "div",
      { class: "narrow" },
      facts(columns.filter(([, kind]) => kind.includes("wide")).map(([name, , cell]) => [name, cell(row)])),
    ),
  ];
  const columns = [
    ["Task", "", task],
    IS_SWEEP && ["Arm", "wide", (row) => armName(row.arm)],
    ROWS.some((row) => row.task_type) && ["Type", "wide", (row) => row.task_type],
    ["Outcome", "", (row) => badge(row.outcome)],
    HAS_LATENCY && ["Latency (tics)", "num wide", (row) => amount(row.latency_tics, 1)],
    HAS_LATENCY && ["Return", "num", (row) => (row.score == null ? "–" : amountOf(row.score))],
    ["Rounds", "num wide", (row) => amount(row.rounds, 0)],
    HAS_CALLS && ["Calls", "num wide", (row) => amount(row.calls || null, 0)],
    HAS_CALLS && ["Tokens", "num wide", (row) => amount(row.tokens, 0)],
  ].filter(Boolean);
  return columns;
}

/** An episode that was picked for differing from the baseline opens beside it. */
const versus = (query) => (["worse", "better"].includes(query.outcome) ? { versus: 0 } : {});

function listPage(query) {
  const rows = matchingRows(query);
  if (!rows.length)
    return html("p", { class: "card empty" }, "No episode fits. ", html("a", { href: "#episodes" }, "Show all"));
  const pages = Math.ceil(rows.length / PAGE_ROWS);
  const page = clamp(parseInt(query.page) || 1, 1, pages);
  const start = (page - 1) * PAGE_ROWS;
  const shown = rows.slice(start, start + PAGE_ROWS);
  const columns = listColumns(query);
  const line = (row) =>
    html(
      "tr",
      {},
      columns.map(([, kind, cell]) => html("td", { class: kind }, cell(row))),
    );
  const head = html(
    "thead",
    {},
    html(
      "tr",
      {},
      columns.map(([name, kind]) => html("th", { class: kind }, name)),
    ),
  );
  const turn = (text, to) =>
    html("a", { class: "button", href: to >= 1 && to <= pages && address("episodes", { ...query, page: to }) }, text);
  return [
    html("div", { class: "card scroll" }, html("table", { class: "list" }, head, html("tbody", {}, shown.map(line)))),
    html(
      "div",
      { class: "pager" },
      html(
        "span",
        { class: "muted", role: "status" },
        `${number(start + 1)} to ${number(start + shown.length)} of ${number(rows.length)}`,
      ),
      pages > 1 && [turn("Previous", page - 1), turn("Next", page + 1)],
    ),
  ];
}

function showList(view, query) {
  const results = html("div", {}, listPage(query));
  const searched = (event) => {
    listQuery = { ...listQuery, search: event.target.value, page: null };
    history.replaceState(null, "", (LIST_TAB.href = address("episodes", listQuery)));
    refill(results, listPage(listQuery));
  };
  const { label, rule } = INDEX.outcomes[query.outcome] ?? {};
  const lead = label ? `${label}: ${rule}` : "Choose an episode to step through it.";
  const title = html("header", { class: "title" }, html("h1", {}, "Episodes"), html("p", { class: "muted" }, lead));
  refill(view, title, listFilters(query, searched), results);
}
