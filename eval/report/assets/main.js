// Showing the view that the address names.

const VIEWS = ["overview", "episodes", "episode", "settings"];

let viewer = null;
let visits = 0;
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
  const returnTo =
    viewer && name === "episodes" ? `row-${viewer.episodes[0].row.block}` : !arriving && document.activeElement.id;
  for (const other of VIEWS) document.getElementById(`${other}-view`).hidden = other !== name;
  for (const tab of document.querySelectorAll(".top nav a"))
    tab.ariaCurrent = tab.hash.startsWith(`#${name}`) ? "page" : null;
  if (name !== "episode") viewer = null;
  if (arriving || name === "episodes") scrollTo(0, 0);
  if (name === "episodes") showList(view, query);
  if (name === "episode") await showEpisode(view, query);
  // Drawing a view anew drops the focus, which a keyboard user would have to find again.
  if (visits === 1 || view.contains(document.activeElement)) return;
  const place = document.getElementById(returnTo);
  (place ?? view).focus({ preventScroll: !place });
}

document.getElementById("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
});
addEventListener("hashchange", route);
addEventListener("keydown", (event) => viewer?.keyDown(event));
addEventListener("keyup", (event) => event.key.startsWith("Arrow") && viewer && !viewer.timer && viewer.pause());
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth) viewer?.show(viewer.at);
  drawnWidth = innerWidth;
});
route();
