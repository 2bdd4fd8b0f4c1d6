// Showing the view that the address names.

const VIEWS = ["overview", "episodes", "episode", "settings"];

let viewer = null;
let visits = 0;
let overviewTop = 0;
history.scrollRestoration = "manual";
let drawnWidth = innerWidth;

async function showEpisode(view, query) {
  const find = (arm, trial) => rowOf(arm, { task: query.task, repeat: query.repeat ?? 0, trial: trial ?? 0 });
  const rows = [find(query.arm ?? 0, query.trial)];
  if (query.versus != null) rows.push(find(query.versus, query.versus_trial));
  const say = (text) =>
    refill(view, html("p", { class: "empty" }, text, " ", html("a", { href: "#episodes" }, "Show all episodes")));
  if (rows.length !== viewer?.episodes.length || rows.some((row, side) => row !== viewer.episodes[side].row)) {
    viewer = null;
    if (!rows.every((row) => row?.block)) return say("This report has no record of that episode.");
    say("Loading…");
    const visit = visits;
    const episodes = await Promise.all(rows.map(unpack)).catch(() => null);
    if (visit !== visits) return;
    if (!episodes) return say("This episode cannot be read. The file may have been cut short on its way here.");
    viewer = new Viewer(view, episodes);
  }
  viewer.show(parseInt(query.step));
}

async function route() {
  visits++;
  viewer?.stop();
  const [named, query] = readAddress();
  const name = VIEWS.includes(named) ? named : "overview";
  const view = document.getElementById(`${name}-view`);
  const arriving = view.hidden;
  if (!document.getElementById("overview-view").hidden) overviewTop = scrollY;
  const returnTo =
    viewer && name === "episodes" ? `row-${viewer.episodes[0].row.block}` : !arriving && document.activeElement.id;
  for (const other of VIEWS) document.getElementById(`${other}-view`).hidden = other !== name;
  for (const tab of document.querySelectorAll(".top nav a"))
    tab.ariaCurrent = tab.hash.startsWith(`#${name}`) ? "page" : null;
  const filters = { episodes: query, episode: Object.fromEntries(new URLSearchParams(query.list)) }[name] ?? listQuery;
  if (name !== "episode" || `${searchOf(filters)}` !== `${searchOf(listQuery)}`) viewer = null;
  LIST_TAB.href = address("episodes", (listQuery = filters));
  if (arriving || name === "episodes") scrollTo(0, name === "overview" ? overviewTop : 0);
  if (name === "episodes") showList(view, query);
  if (name === "episode") await showEpisode(view, query);
  // Drawing a view anew drops the focus, which a keyboard user would have to find again.
  if (visits === 1 || view.contains(document.activeElement)) return;
  const place = document.getElementById(returnTo);
  (place ?? view).focus({ preventScroll: !place });
}

/** A sandboxed frame has no storage, and then the theme lasts as long as the page. */
function showTheme(chosen) {
  try {
    if (chosen) localStorage.setItem("agent-eval-theme", chosen);
    chosen = localStorage.getItem("agent-eval-theme");
  } catch {}
  document.documentElement.style.colorScheme = chosen ?? "";
}

document.getElementById("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  showTheme(dark ? "light" : "dark");
});
// The viewer takes one entry of the browser's history, so Back leads to where it was opened.
document.getElementById("episode-view").addEventListener("click", (event) => {
  const target = event.target.closest("a[href^='#episode?']")?.getAttribute("href");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  location.replace(target);
});
addEventListener("hashchange", route);
addEventListener("keydown", (event) => viewer?.keyDown(event));
addEventListener("keyup", (event) => viewer?.keyUp(event));
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth) viewer?.show(viewer.at);
  drawnWidth = innerWidth;
});
showTheme();
route();
