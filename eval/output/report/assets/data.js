// The page's data, and addresses within it. An episode is unpacked only when it is opened.

const INDEX = JSON.parse(document.getElementById("index").textContent);
const ROWS = INDEX.rows.map((values) => Object.fromEntries(INDEX.fields.map((field, at) => [field, values[at]])));
const IS_SWEEP = INDEX.arms.length > 1;
const HAS_REPEATS = ROWS.some((row) => row.repeat > 0);
const HAS_TRIALS = ROWS.some((row) => row.trial > 0);

const playKey = (arm, { task, repeat, trial }) => `${arm}/${repeat}/${trial}/${task}`;
const ROW_BY_PLAY = new Map(ROWS.map((row) => [playKey(row.arm, row), row]));

/** The row of `arm` for the same task, repeat and trial as `play`. */
const rowOf = (arm, play) => ROW_BY_PLAY.get(playKey(arm, play));

const isLost = (row) => row?.score != null && row.outcome !== "won";

/** A baseline that ran with --no-frames has no hash, and an early run does not say what its world has. */
const hasFrame = (step) => step != null && (INDEX.has_frames || step.frame_sha256 != null);

const PARSED = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));

/** A block's text, if the page has all of it. A large page is still being parsed while it is used. */
async function blockText(id) {
  if (!document.getElementById(id)?.nextSibling) await PARSED;
  return document.getElementById(id)?.nextSibling?.previousSibling.textContent;
}

async function unpack(row) {
  const bytes = Uint8Array.from(atob(await blockText(`steps-${row.block}`)), (letter) => letter.charCodeAt(0));
  const [episode, faults] = await new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).json();
  // A call holds only what differs from its step, and the usual lone call is left out. A request may open with the
  // number of messages that it shares with the one before.
  let last = [];
  for (const step of episode.steps) {
    for (const part of [step, ...(step.calls ?? [])].filter((part) => part.request?.length)) {
      const { earlier } = part.request[0];
      last = part.request = earlier ? [...last.slice(0, earlier), ...part.request.slice(1)] : part.request;
    }
    if (!step.calls) Object.assign(step, { calls: [{ purpose: "act" }], deciding: 0 });
    step.calls = step.calls.map((call) => ({ ...step, ...call }));
  }
  const reel = hasFrame(episode.steps[0]) && (await blockText(`frames-${row.block}`));
  return { ...episode, row, faults, frames: reel ? JSON.parse(reel) : { urls: [] } };
}

const searchOf = (query) =>
  new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== ""));

function address(view, query = {}) {
  const search = searchOf(query);
  return search.size ? `#${view}?${search}` : `#${view}`;
}

function readAddress() {
  const [view, search] = location.hash.slice(1).split("?");
  return [view, Object.fromEntries(new URLSearchParams(search))];
}

/** The filters of the list. An episode's address holds them too, so the viewer can go back to them and on through them. */
let listQuery = {};

const episodeAddress = ({ arm, task, repeat, trial }, more) =>
  address("episode", { arm, task, repeat, trial: trial || null, list: `${searchOf(listQuery)}`, ...more });

/** The part of an address that puts `row` beside an episode. */
const beside = (row) => ({ versus: row?.arm, versus_trial: row?.trial || null });

/** In words, trials count from 1, as in "within 2 trials". */
const trialName = (trial) => `trial ${trial + 1}`;

const taskName = (row) => row.goal ?? (/^\d+$/.test(row.task) ? `Seed ${row.task}` : row.task);

function taskDetails(row) {
  const parts = [HAS_TRIALS && trialName(row.trial), HAS_REPEATS && `repeat ${row.repeat}`, row.goal && row.task];
  const text = [...parts, row.restarts > 0 && "begun again"].filter(Boolean).join(" · ");
  return text && html("small", {}, text);
}

const armDot = (arm) => html("i", { class: `dot arm-${arm % 8}` });

const armName = (arm) => html("span", { class: "arm" }, armDot(arm), html("span", {}, INDEX.arms[arm]));

const badge = (key) =>
  html("span", { class: `badge ${key}`, title: INDEX.outcomes[key]?.rule }, INDEX.outcomes[key]?.label ?? "Repeated");
